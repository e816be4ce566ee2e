"""What is kept of a finished job, and reading it back. The files lie as they do in a study."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from safetensors import safe_open

from mirnet_core.datasets.catalogue import load_records
from mirnet_core.datasets.folds import Fold, load_folds
from mirnet_core.evaluation.cohort import Cohort, Scored
from mirnet_core.evaluation.comparison import Result, RunFacts, is_still_improving
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.validation import Validation
from mirnet_core.files import read_json, write_json
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, LabelTable

OUTCOMES, AUDIT, FOLDS = "data/validation", "metrics/audit.json", "data/folds.json"
SCHEMA, LABELS, RECORDS = "data/fit/schema.json", "data/fit/labels.npz", "data/fit/records.csv"
COLOURS, USABLE = "data/crops/colour_statistics.npy", "data/crops/usable.npy"
TEST_OUTCOME, TEST_LABELS, TEST_RECORDS = "data/outcomes/test.npz", "data/test/labels.npz", "data/test/records.csv"
FACTS = "facts.json"
VALIDATION_FILES = (OUTCOMES, AUDIT, SCHEMA, LABELS, RECORDS, COLOURS, USABLE)
EXPERIMENT_FILES = ("params.yaml", "dvc.lock", "metrics/validation.json", "metrics/settings.css")


@dataclass(frozen=True)
class StoredValidation:
    """What one version of a study said of its validation photos."""

    validation: Validation
    sources: dict[str, dict[str, Any]]  # those that train, as the audit describes them

    @classmethod
    def read(cls, root: Path) -> Self:
        truth, records = LabelTable.load(root / LABELS).values, load_records(root / RECORDS)
        fit = Cohort(truth, records, np.load(root / COLOURS), np.load(root / USABLE))
        runs = {path.stem: Outcome.load(path) for path in sorted((root / OUTCOMES).glob("fold*.npz"))}
        return cls(Validation(Schema.load(root / SCHEMA), fit, runs), training_sources(root))

    @property
    def synthetic(self) -> bool:
        return any(source["synthetic"] for source in self.sources.values())

    def describe(self) -> str:
        """A sentence that names the data."""
        sources = ", ".join(f"{name} ({source['photos']:,} photos)" for name, source in self.sources.items())
        scored, folds = self.validation.photos, len(self.validation.folds_by_seed[0])
        return (
            f"Data: {sources}. Scored on {scored['photos']:,} validation photos in {folds} fold{'s' * (folds > 1)}, "
            f"with the fingerprint {scored['fingerprint']}."
        )


def training_sources(root: Path) -> dict[str, dict[str, Any]]:
    return {name: source for name, source in read_json(root / AUDIT)["sources"].items() if source["role"] == "train"}


def count_photos(root: Path) -> tuple[int, int]:
    """The numbers of a study's labelled fit photos, and of all its fit photos."""
    truth = LabelTable.load(root / LABELS).values
    return int((truth != UNKNOWN).any(1).sum()), len(truth)


def keep_results(root: Path, folder: Path, tested: bool, seconds: float) -> None:
    """Copy a study's answers into `folder`, with the labels that score them and the facts of each run."""
    names = [*VALIDATION_FILES, *EXPERIMENT_FILES]
    if tested:
        names += [TEST_OUTCOME, TEST_LABELS, TEST_RECORDS]
    for name in names:
        for file in filter(Path.is_file, [root / name, *(root / name).glob("*")]):
            copy = folder / file.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)

    runs, folds = read_json(root / "models/classifiers/runs.json")["runs"], load_folds(root / FOLDS)
    facts = [_facts(root, run, fold, seconds / len(runs)) for run, fold in zip(runs, cycle(folds))]
    write_json(folder / FACTS, [each.model_dump() for each in facts])


def read_facts(folder: Path) -> list[RunFacts]:
    return [RunFacts.parse(values, folder / FACTS) for values in read_json(folder / FACTS)]


def read_result(folders: Sequence[Path]) -> Result:
    """A model's runs, from jobs of one seed each. A job that went on to the test photos is scored on those."""
    runs = [run for folder in folders for run in _scored(folder)]
    facts = [each for folder in folders for each in read_facts(folder)]
    return Result(Schema.load(folders[0] / SCHEMA), runs, facts)


def _scored(folder: Path) -> list[Scored]:
    if not (folder / TEST_OUTCOME).exists():
        validation = StoredValidation.read(folder).validation
        return [validation.fit.score(outcome) for outcome in validation.runs.values()]
    truth, records = LabelTable.load(folder / TEST_LABELS).values, load_records(folder / TEST_RECORDS)
    return [Scored.align(truth, records, Outcome.load(folder / TEST_OUTCOME)).internal()]


def _facts(root: Path, run: str, fold: Fold, seconds: float) -> RunFacts:
    networks = [root / "models" / part for part in ("backbone", f"classifiers/{run}", f"specialists/{run}")]
    epochs = pd.concat(pd.read_csv(root / f"metrics/curves/{stage}.csv") for stage in ("train", "specialists"))
    curves = epochs.dropna(subset="validation").groupby("model")["validation"]
    return RunFacts(
        parameters=sum(_count_weights(file) for network in networks for file in network.rglob("*.safetensors")),
        photos=len(fold.train),
        specialists=len(list((root / "models/specialists" / run).glob("specialist*/"))),
        seconds=round(seconds, 1),
        still_improving=any(is_still_improving(scores.tolist()) for model, scores in curves if run in str(model)),
    )


def _count_weights(file: Path) -> int:
    """Batch normalisation's running statistics are stored beside the weights, but are none."""
    with safe_open(file, "numpy") as stored:
        names = [name for name in stored.keys() if "running_" not in name and "num_batches" not in name]  # noqa: SIM118
        return sum(math.prod(stored.get_slice(name).get_shape()) for name in names)
