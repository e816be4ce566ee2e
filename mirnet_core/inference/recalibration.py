"""Recalibrating a bundle on a second clinic's labels, however few."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonpath, normpath
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from jaxtyping import Float
from scipy.optimize import minimize

from mirnet_core.autodetect.matching import recognise_for
from mirnet_core.autodetect.survey import Hints
from mirnet_core.datasets.catalogue import refuse_fatal, summarise
from mirnet_core.datasets.duplicates import cluster_numbers
from mirnet_core.datasets.source import Listing, read_listed
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.metrics import Decisions, Scores, macro_f1
from mirnet_core.evaluation.postprocess import PostProcessor
from mirnet_core.files import write_json
from mirnet_core.imaging.arrays import Crops
from mirnet_core.inference.bundle import SPECIALISTS, Manifest
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import NO, UNKNOWN, YES, Truth
from mirnet_core.progress import warn

# The prior is centred on the bundle's own calibration, and is narrow enough for a handful of labels to do little harm.
LOG_SLOPE_SD, INTERCEPT_SD = 0.3, 0.7
FOLDS = 10


@dataclass(frozen=True)
class LabelSheet:
    """A table of labels, and how to read it."""

    path: Path
    label_map: Path | None = None
    encoding: str = ""


@dataclass(frozen=True)
class Labelled:
    """One photo's labels, and a number that it shares with its subject's other photos and with its own copies."""

    truth: np.ndarray
    subject: int


@dataclass(frozen=True)
class GroupScore:
    """A group's macro F1 on its labelled photos, before recalibration and out of fold after it."""

    photos: int
    before: float
    after: float

    def __str__(self) -> str:
        return f"{self.before:.2f}, then {self.after:.2f}, on {self.photos:,} photo{'s' * (self.photos > 1)}"


@dataclass(frozen=True)
class Recalibration:
    """Platt scaling on top of each run's own: one change of slope for each group, and of intercept for each label."""

    runs: Sequence[PostProcessor]
    logits: Float[np.ndarray, "run photo label"]
    truth: Truth
    schema: Schema

    def fit(self, rows: np.ndarray) -> list[PostProcessor]:
        """The runs' most probable calibrations, given the labels of these rows."""
        prior_sd = np.repeat([LOG_SLOPE_SD, INTERCEPT_SD], [len(self.schema.groups), len(self.schema.ids)])
        yes, no = self.truth[rows] == YES, self.truth[rows] == NO
        for columns in map(list, self.runs[0].sum_to_one):  # there, a yes says all
            no[:, columns] &= ~yes[:, columns].any(axis=1, keepdims=True)

        def loss(changes: np.ndarray) -> float:
            p = self._probabilities(self._changed(changes), rows).clip(1e-9, 1 - 1e-9)
            return ((changes / prior_sd) ** 2).sum() / 2 - np.log(p[yes]).sum() - np.log1p(-p[no]).sum()

        return self._changed(minimize(loss, np.zeros_like(prior_sd), method="L-BFGS-B").x)

    def scores(self, subjects: np.ndarray) -> dict[str, GroupScore]:
        """Each labelled group's scores. A subject's photos all lie in one fold."""
        rows = np.arange(len(self.truth))
        before = self._decisions(self.runs, rows)
        after, folds = before.copy(), np.unique(subjects, return_inverse=True)[1] % FOLDS
        for fold in np.unique(folds):
            after[folds == fold] = self._decisions(self.fit(rows[folds != fold]), rows[folds == fold])
        scores = {}
        for group, columns in self.schema.columns.items():
            truth = self.truth[:, columns]
            if photos := int((truth != UNKNOWN).any(axis=1).sum()):
                scores[group] = GroupScore(photos, *(macro_f1(truth, each[:, columns]) for each in (before, after)))
        return scores

    def _changed(self, changes: np.ndarray) -> list[PostProcessor]:
        log_slopes, intercepts = np.split(changes, [len(self.schema.groups)])
        slopes = np.repeat(np.exp(log_slopes), [len(columns) for columns in self.schema.columns.values()])
        updates = [
            {"slopes": slopes * run.slopes, "intercepts": slopes * run.intercepts + intercepts} for run in self.runs
        ]
        return [
            run.model_copy(update={key: tuple(values.tolist()) for key, values in update.items()})
            for run, update in zip(self.runs, updates, strict=True)
        ]

    def _probabilities(self, runs: Sequence[PostProcessor], rows: np.ndarray) -> Scores:
        return np.mean([run.probabilities(logits[rows]) for run, logits in zip(runs, self.logits, strict=True)], 0)

    def _decisions(self, runs: Sequence[PostProcessor], rows: np.ndarray) -> Decisions:
        return PostProcessor.merged(runs).decide(self._probabilities(runs, rows), self.schema)


def recalibrate(folder: Path, manifest: Manifest, crops: Crops, labelled: Sequence[Labelled]) -> dict[str, GroupScore]:
    """Rewrite the calibration of each run in a bundle, and return each labelled group's scores."""
    from mirnet_core.inference.models import Models  # imports torch, which an export does without
    from mirnet_core.networks.devices import PackedData

    models, rows = Models(folder, manifest.runs), np.arange(len(crops))
    data = PackedData(**models.inputs(crops))
    logits = np.stack([run.ensemble.predict(data, rows)[0][1] for run in models.runs])
    truth = np.stack([each.truth for each in labelled])
    recalibration = Recalibration([run.postprocessor for run in models.runs], logits, truth, manifest.label_schema)
    for name, run, decider in zip(manifest.runs, models.runs, recalibration.fit(rows), strict=True):
        spec = run.spec.model_copy(update={"decider": decider})
        write_json(folder / SPECIALISTS / name / "run.json", spec.model_dump(mode="json"))
    return recalibration.scores(np.array([each.subject for each in labelled]))


def read_sheet(labels: LabelSheet, photos: Sequence[Path], schema: Schema) -> dict[Path, Labelled]:
    """The labels of each photo that has any. The sheet is read as `evaluate` would read it among these photos."""
    sheet = labels.path
    if not sheet.is_file():
        raise MirnetError(f"--labels {sheet}: no such file. Give a table with a row for each labelled photo.")
    # `normpath` takes out each "..", which would lead a copy out of the scratch folder.
    places = {photo: Path(normpath(photo.absolute())) for photo in photos}
    beside_sheet = Path(normpath(sheet.absolute())).parent
    top = Path(commonpath([place.parent for place in places.values()]))
    base = beside_sheet if top.is_relative_to(beside_sheet) else top.parent
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        originals = {folder / place.relative_to(base): photo for photo, place in places.items()}
        for copy, original in (originals | {folder / sheet.name: sheet}).items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, copy)
        draft = recognise_for(folder, schema, Hints(encoding=labels.encoding), labels.label_map)
        listing = Listing(folder, draft.layout, draft.schema, "external")
        catalogue = read_listed(listing)
    problems = [*draft.problems, *catalogue.problems]
    refuse_fatal(problems)
    print(draft.summary)
    for line in summarise((each for each in problems if each.kind != "photo_without_row"), shown=3):  # as most may be
        warn(line)
    paths = {file.name: originals[file.path] for file in listing.files}
    subjects = cluster_numbers(catalogue.records, catalogue.signatures)
    rows = zip(catalogue.records["name"], catalogue.labels.values, subjects, strict=True)
    labelled = {paths[name]: Labelled(row, subject) for name, row, subject in rows if (row != UNKNOWN).any()}
    if labelled:
        return labelled
    raise MirnetError(
        f"--labels {sheet}: it gives none of these photos a label of the model's, such as {schema.ids[0]}. "
        "Name the columns after the model's groups or labels, or give --label-map."
    )
