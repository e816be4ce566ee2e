"""Scoring a finished bundle, another system's predictions, or both, on a labelled folder."""

from contextlib import nullcontext
from dataclasses import replace
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from mirnet_core.autodetect.draft import OWN_LAYOUT, OWN_RESULTS, Draft, recognise
from mirnet_core.autodetect.inspection import guesses_and_omissions
from mirnet_core.autodetect.matching import recognise_for
from mirnet_core.autodetect.survey import GUESS, Hints, listed
from mirnet_core.datasets.accounting import not_read
from mirnet_core.datasets.catalogue import Catalogue, refuse_fatal, summarise
from mirnet_core.datasets.duplicates import among, cluster_numbers, stored_hashes
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.datasets.settings import IngestSettings
from mirnet_core.datasets.source import Listing, read_listed
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.baselines import trivial_outcomes
from mirnet_core.evaluation.bootstrap import paired_differences
from mirnet_core.evaluation.clinical import accuracy_by_label
from mirnet_core.evaluation.cohort import Cohort, Scored, pooled, subgroups
from mirnet_core.evaluation.familiarity import WARNING
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.predictions import Predictions, read_predictions
from mirnet_core.evaluation.raters import agreement, beside_each_rater
from mirnet_core.evaluation.scorecard import Figures, by_subgroup, calibration, coverage, with_intervals
from mirnet_core.evaluation.segmentation import MaskScore, score_mask, summarise_masks
from mirnet_core.files import as_json
from mirnet_core.imaging.colour_statistics import FEATURE_COUNT, colour_statistics
from mirnet_core.imaging.drift import Traits, shifts, traits_of
from mirnet_core.inference.bundle import Manifest
from mirnet_core.inference.overwriting import Output
from mirnet_core.inference.predictor import Predictor, note_for
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN
from mirnet_core.progress import progress
from mirnet_core.report.page import batch_report
from mirnet_core.report.study import Batch

NOTABLE_REFUSALS = 0.05
NOTABLE_UNFAMILIAR = 0.1
BASELINE_FOLDS = 5


def evaluate_files(
    folder: Path,
    bundle: Path | None,
    predictions: Path | None,
    hints: Hints,
    label_map: Path | None,
    *,
    out: Path | None,
    report: Path,
    force: bool,
) -> Figures:
    """Score a batch, and write its card to `out`, and the report with its folder of tables and figures."""
    scores = Output.file("--out", out, [".json"], force) if out else None
    page, beside = Output.file("--report", report, [".html"], force), report.with_name(f"{report.stem}_files")
    if beside.is_file():
        raise MirnetError(f"--report {report}: its tables go in {beside}, which is a file. Give another name.")
    earlier = [file for names in ("predictions.csv", "tables/*.csv", "figures/*.svg") for file in beside.glob(names)]
    page.protect(earlier)
    with page.locked(), scores.locked() if scores else nullcontext():
        batch = evaluate_batch(folder, bundle, predictions, hints, label_map)
        html, files = batch_report(batch, beside.name)
        if scores:
            scores.write(scores.path, as_json(batch.card).encode())
        page.remove(earlier)
        beside.mkdir(parents=True, exist_ok=True)
        (beside / OWN_RESULTS).touch()  # or its tables would be taken for labels, if the folder lies in a dataset
        for name, content in files.items():
            page.write(beside / name, content)
        page.write(report, html)
    return batch.card


def evaluate_batch(
    folder: Path, bundle: Path | None, predictions: Path | None, hints: Hints, label_map: Path | None = None
) -> Batch:
    """Score the bundle, or without one the predictions. With both, the card also has their paired difference."""
    manifest = Manifest.read(bundle) if bundle else None
    predictor = Predictor.load(bundle) if bundle else None
    if predictions and predictions.is_relative_to(folder) and not (folder / OWN_LAYOUT).is_file():
        hints = replace(hints, ignore=(*hints.ignore, predictions.relative_to(folder).as_posix()))  # no true labels
    if label_map and not manifest:
        raise MirnetError("--label-map has no effect without a bundle.")
    if manifest:
        schema = manifest.label_schema
        draft = recognise_for(folder, schema, hints, label_map)
    else:
        draft = recognise(folder, None, True, hints)
        schema = draft.schema
    with TemporaryDirectory() as scratch:
        pack = Path(scratch, "photos.zip") if predictor else None
        catalogue, card = _read_folder(folder, draft, (manifest or IngestSettings()).max_side, pack)
        records = catalogue.records.assign(cluster=cluster_numbers(catalogue.records, catalogue.signatures))
        seen = _trained_on(catalogue, records["cluster"], manifest)
        if seen.all():
            raise MirnetError(f"{folder}: the model was trained on all of these photos, so none can score it.")
        rows, names = np.flatnonzero(~seen), records["name"].tolist()
        other = read_predictions(predictions, names, schema, catalogue.labels.values) if predictions else None
        answers = _Answers(predictor, PhotoPack(pack), rows.tolist(), schema) if predictor and pack else None

    records = records.iloc[rows].reset_index(drop=True)
    truth, ratings = catalogue.labels.values[rows], catalogue.ratings.of_photos(rows)
    subjects = records["cluster"].to_numpy()
    warnings = other.remarks if other else []
    card["note"] = f"{note_for(bool(manifest and manifest.synthetic))} {draft.layout.note}".strip()
    if other and predictions:
        unseen = {name: values[rows] for name, values in vars(other.outcome).items()}
        other = replace(other, outcome=Outcome(**unseen | {"rows": np.arange(len(rows))}))
        scored = Scored(np.where(other.covered, truth, UNKNOWN).astype(np.int8), records, other.outcome)
        ours = answers.outcome if answers else None
        theirs = {"file": predictions.name} | _predictions_card(scored, other, ours, schema)
        card |= {"predictions": theirs} if answers else theirs | {"baselines": {}}
        table = scored.table(schema, predictions.name, unanswered="no_answer")
    if answers and manifest:
        cohort = Cohort(truth, records, answers.colours, answers.outcome.answered)
        scored = cohort.score(answers.outcome)
        card |= _model_card(cohort, answers, manifest)
        card["trained_on"] = list(compress(names, seen)) if manifest.photo_hashes else None
        warnings = [*_batch_warnings(card), *warnings]
        table = scored.table(schema, " + ".join(manifest.runs))
    card["subgroups"] = by_subgroup([scored], {}, subgroups(records), schema)
    if raters := agreement(ratings, schema, subjects):
        answered = replace(ratings, values=ratings.values.copy())
        answered.values[:, (scored.truth == UNKNOWN).all(0)] = UNKNOWN
        card["raters"] = raters | {"model": beside_each_rater(answered, scored.outcome.decisions, schema, subjects)}
    system = "Model" if bundle or not predictions else predictions.name
    return Batch(schema, scored, card | {"warnings": warnings}, system, folder.name, table)


def _read_folder(folder: Path, draft: Draft, max_side: int, pack: Path | None) -> tuple[Catalogue, Figures]:
    """The folder's catalogue, and what a card says of how it was read."""
    listing = Listing(folder, draft.layout, draft.schema, "external")
    catalogue = read_listed(listing, "batch", max_side, pack)
    problems = [*draft.problems, *catalogue.problems]
    refuse_fatal(problems)
    unread = not_read(listing, draft.reasons, catalogue)
    omissions = guesses_and_omissions(problems, unread)
    if (catalogue.labels.values == UNKNOWN).all():
        wanted = f"none of the model's labels, such as {draft.schema.ids[0]}" if draft.schema.ids else "no labels"
        advice = "Name the columns after them, or map them in a layout.yaml in this folder."
        raise MirnetError("\n".join([draft.summary, *omissions, f"{folder}: found {wanted}. {advice}"]))
    return catalogue, {
        "format": 1,
        "synthetic": draft.layout.synthetic,
        "understood": draft.summary,
        "guesses_and_omissions": omissions,
        "not_read": list(map(str, unread)),
        "problems": summarise((problem for problem in problems if problem.kind != GUESS), shown=20),
    }


def _model_card(cohort: Cohort, answers: "_Answers", manifest: Manifest) -> Figures:
    scored, schema = cohort.score(answers.outcome), manifest.label_schema
    return with_intervals(scored, schema) | {
        "accuracy": accuracy_by_label(scored, schema),
        "unfamiliar": answers.unfamiliar,
        "differences": answers.differences(manifest),
        "calibration": calibration(scored, schema),
        "coverage": coverage(scored, schema),
        "segmentation": summarise_masks(answers.masks).get("batch"),
        "baselines": _baselines(cohort, schema),
    }


def _predictions_card(scored: Scored, other: Predictions, model: Outcome | None, schema: Schema) -> Figures:
    card: Figures = with_intervals(scored, schema) | {"accuracy": accuracy_by_label(scored, schema)}
    if model:
        subjects = scored.records["cluster"].to_numpy()
        card["difference"] = paired_differences(scored.truth, model, scored.outcome, subjects)
    if other.has_probabilities:
        return card | {"calibration": calibration(scored, schema)}
    # Yes and no rank no photos, so the areas under curves are not defined.
    for label in card["accuracy"].values():
        label["roc_auc"] = dict.fromkeys(label["roc_auc"], np.nan)
    card["figures"]["macro_pr_auc"] = np.nan
    for part in card.keys() & {"intervals", "difference"}:
        card[part]["macro_pr_auc"] = dict.fromkeys(card[part]["macro_pr_auc"], np.nan)
    return card | {"labels": {key: label | {"pr_auc": np.nan} for key, label in card["labels"].items()}}


def _trained_on(catalogue: Catalogue, clusters: pd.Series, manifest: Manifest | None) -> np.ndarray:
    """True for the photos that the model was fitted on, for their copies, and for their subjects' other photos."""
    known = among(catalogue.signatures, stored_hashes(manifest.photo_hashes if manifest else ""))
    return clusters.isin(clusters[known]).to_numpy()


def _batch_warnings(card: Figures) -> list[str]:
    seen, doubts = card["trained_on"], []
    if seen is None:
        doubts.append("This bundle does not record its training photos, so the batch was not checked for them.")
    elif seen:
        doubts.append(
            f"{len(seen):,} of these {len(seen) + card['photos']:,} photos are left out of the scores, since the model "
            f"was trained on them or on their subjects: {listed(seen)}."
        )
    if card["differences"]:
        doubts.append(f"These photos differ from the training photos: {'; '.join(card['differences'])}.")
    return doubts


class _Answers:
    """What is kept of each prediction, so that no picture stays in memory."""

    def __init__(self, predictor: Predictor, pack: PhotoPack, rows: list[int], schema: Schema) -> None:
        count = len(rows)
        answered, uncertain = np.zeros(count, bool), np.zeros((count, len(schema.groups)), bool)
        probabilities, decisions = np.zeros((count, len(schema.ids))), np.zeros((count, len(schema.ids)), bool)
        self.colours = np.zeros((count, FEATURE_COUNT), np.float32)
        self.traits: list[Traits] = []
        self.unfamiliar = 0
        self.masks: list[MaskScore] = []
        results = progress(predictor.predict_many(map(pack.photo, rows)), "evaluate", count)
        for at, (row, result) in enumerate(zip(rows, results, strict=True)):
            truth = pack.mask(row)
            if result.mask is not None and truth is not None and truth.any():
                self.masks.append(score_mask("batch", "", truth, result.mask))
            if result.mask is not None and result.crop is not None:
                answered[at], uncertain[at] = True, [key in result.uncertain for key in schema.groups]
                probabilities[at], decisions[at] = [*result.probabilities.values()], [*result.labels.values()]
                self.unfamiliar += WARNING in result.warnings
                self.colours[at] = colour_statistics(result.crop[None])
                self.traits.append(traits_of(pack.photo(row), result.mask))
        self.outcome = Outcome(np.arange(count), answered, probabilities, decisions, decisions, decisions, uncertain)

    def differences(self, manifest: Manifest) -> list[str]:
        refused = 1 - self.outcome.answered.mean()
        many_refused = [f"no tongue was found in {refused:.0%} of them"] if refused > NOTABLE_REFUSALS else []
        share = self.unfamiliar / len(self.outcome.answered)
        many_unfamiliar = [f"{share:.0%} of them are unfamiliar"] if share > NOTABLE_UNFAMILIAR else []
        return [*many_refused, *many_unfamiliar, *shifts(manifest.looks, self.traits)]


def _baselines(cohort: Cohort, schema: Schema) -> Figures:
    """A bundle holds no training photos, so the baselines are cross-validated on the batch itself."""
    folds = cohort.records["cluster"].to_numpy() % BASELINE_FOLDS
    teaching = cohort.usable & (cohort.truth != UNKNOWN).any(1)
    if len(set(folds[teaching])) < BASELINE_FOLDS:
        return {}
    parts = [
        trivial_outcomes(schema, cohort, np.flatnonzero(folds != fold), cohort, np.flatnonzero(folds == fold))
        for fold in range(BASELINE_FOLDS)
    ]
    return {name: with_intervals(cohort.score(pooled([part[name] for part in parts])), schema) for name in parts[0]}
