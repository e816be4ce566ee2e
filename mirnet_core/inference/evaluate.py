"""Scoring a finished bundle on a labelled folder that it has never seen."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mirnet_core.datasets.autodetect.draft import recognise
from mirnet_core.datasets.catalogue import refuse_fatal, summarise
from mirnet_core.datasets.duplicates import cluster_numbers
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.datasets.source import read_source
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.baselines import trivial_outcomes
from mirnet_core.evaluation.cohort import Cohort, pooled
from mirnet_core.evaluation.familiarity import WARNING
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.scorecard import Figures, calibration, coverage, scorecard, with_intervals
from mirnet_core.evaluation.segmentation import MaskScore, score_mask, summarise_masks
from mirnet_core.imaging.colour_statistics import FEATURE_COUNT, colour_statistics
from mirnet_core.imaging.drift import Traits, shifts, traits_of
from mirnet_core.inference.bundle import Manifest
from mirnet_core.inference.predictor import Predictor, note_for
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN
from mirnet_core.progress import progress

NOTABLE_REFUSALS = 0.05
NOTABLE_UNFAMILIAR = 0.1
BASELINE_FOLDS = 5


def evaluate_bundle(bundle: Path, folder: Path) -> Figures:
    manifest, predictor = Manifest.read(bundle), Predictor.load(bundle)
    schema = manifest.label_schema
    draft = recognise(folder, schema, extend=False)
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "photos.zip")
        catalogue = read_source(folder, draft.layout, schema, "batch", "external", manifest.max_side, path)
        refuse_fatal(problems := [*draft.problems, *catalogue.problems])
        if (catalogue.labels.values == UNKNOWN).all():
            raise MirnetError(
                f"{draft.summary}\n{folder}: found none of the model's labels, such as {schema.ids[0]}. Name the "
                "columns after them, or map them in a layout.yaml in this folder."
            )
        answers = _Answers(predictor, PhotoPack(path), schema)

    records = catalogue.records.assign(cluster=cluster_numbers(catalogue.records, catalogue.signatures))
    cohort = Cohort(catalogue.labels.values, records, answers.colours, answers.outcome.answered)
    scored = cohort.score(answers.outcome)
    return with_intervals(scored, schema) | {
        "format": 1,
        "note": f"{note_for(manifest.synthetic)} {draft.layout.note}".strip(),
        "synthetic": draft.layout.synthetic,
        "understood": draft.summary,
        "problems": summarise(problems, shown=20),
        "unfamiliar": answers.unfamiliar,
        "differences": answers.differences(manifest),
        "calibration": calibration(scored, schema),
        "coverage": coverage(scored, schema),
        "segmentation": summarise_masks(answers.masks).get("batch"),
        "baselines": _baselines(cohort, schema),
    }


class _Answers:
    """What is kept of each prediction, so that no picture stays in memory."""

    def __init__(self, predictor: Predictor, pack: PhotoPack, schema: Schema) -> None:
        count = len(pack)
        answered, uncertain = np.zeros(count, bool), np.zeros((count, len(schema.groups)), bool)
        probabilities, decisions = np.zeros((count, len(schema.ids))), np.zeros((count, len(schema.ids)), bool)
        self.colours = np.zeros((count, FEATURE_COUNT), np.float32)
        self.traits: list[Traits] = []
        self.unfamiliar = 0
        self.masks: list[MaskScore] = []
        for row, result in enumerate(progress(predictor.predict_many(pack), "evaluate", count)):
            if result.mask is not None and (truth := pack.mask(row)) is not None and truth.any():
                self.masks.append(score_mask("batch", "", truth, result.mask))
            if result.mask is not None and result.crop is not None:
                answered[row], uncertain[row] = True, [key in result.uncertain for key in schema.groups]
                probabilities[row], decisions[row] = [*result.probabilities.values()], [*result.labels.values()]
                self.unfamiliar += WARNING in result.warnings
                self.colours[row] = colour_statistics(result.crop[None])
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
    return {name: scorecard(cohort.score(pooled([part[name] for part in parts])), schema) for name in parts[0]}
