"""The one runner of `mirnet ablate` and `mirnet reproduce`: it runs a variant's stages, and keeps its answers."""

import hashlib
import json
import shutil
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mirnet_core.datasets.catalogue import load_records
from mirnet_core.datasets.folds import Fold, load_folds, save_folds
from mirnet_core.datasets.subsets import commonest_labels, some_rows
from mirnet_core.errors import MirnetError
from mirnet_core.experiments.results import FOLDS, LABELS, RECORDS, SCHEMA, keep_results
from mirnet_core.experiments.snapshot import Snapshot
from mirnet_core.files import remove_folder, write_all, write_json
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, LabelTable
from mirnet_core.libraries import library_digest
from mirnet_core.params.nesting import merged

TEACHER = "data/imported/same-fold/teacher"


@dataclass(frozen=True)
class Subset:
    """The part of a study's data that a variant sees. The default is all of it."""

    fold: int | None = None  # train this fold alone
    most_photos: int | None = None  # at most so many train, choose, and score a fold
    photos: float = 1.0  # the share of the training photos
    labels: float = 1.0  # the share of the labels, the commonest first


@dataclass(frozen=True)
class Job:
    """A variant to run. It stops at `validate`, and so reads no test photo, unless its last stage is `evaluate`."""

    settings: dict[str, Any]  # all of params.yaml
    subset: Subset = Subset()
    teacher: dict[str, Any] | None = None  # the settings of a model to distil from, which sees the same subset
    last_stage: Literal["validate", "evaluate"] = "validate"


class Runner:
    """Runs jobs in a snapshot. A finished job's answers are kept in a folder, with the labels that score them."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, root = snapshot, snapshot.root
        self._truth = LabelTable.load(root / LABELS).values
        if (self._truth == UNKNOWN).all():
            raise MirnetError("No training photo has a label. Add a labelled source with `mirnet add NAME PATH`.")
        self._schema, self._folds = Schema.load(root / SCHEMA), load_folds(root / FOLDS)
        self._clusters = load_records(root / RECORDS)["cluster"].to_numpy()
        self._whole = {root / name: (root / name).read_bytes() for name in (FOLDS, LABELS, SCHEMA)}
        self._digests = {stage: self._digest(stage) for stage in ("validate", "evaluate")}

    def folder(self, job: Job) -> Path:
        """Where the job's results are kept. It exists once the job has finished on this data, code and libraries."""
        text = json.dumps([asdict(job), self._digests[job.last_stage]], sort_keys=True)
        return self.snapshot.study.root / ".dvc/tmp/results" / hashlib.sha256(text.encode()).hexdigest()[:12]

    def run(self, job: Job) -> None:
        folder, start = self.folder(job), time.monotonic()
        self._refuse_if_frozen(job)
        self._restrict(job.subset)
        self.snapshot.use(self._taught(job) if job.teacher else job.settings)
        self.snapshot.repro(job.last_stage)

        partial = folder.with_name(f".{folder.name}-{self.snapshot.root.name}")
        remove_folder(partial)
        keep_results(self.snapshot.root, partial, job.last_stage == "evaluate", time.monotonic() - start)
        if not folder.exists():  # another command may have finished the same job meanwhile
            partial.rename(folder)

    def _digest(self, last_stage: str) -> str:
        pipeline = self.snapshot.pipeline
        stages = [pipeline.stages[name] | {"desc": ""} for name in pipeline.needed_for(last_stage)]
        kept = [out for name in pipeline.frozen for out in pipeline.listed(name, "outs")]
        files = [self.snapshot.checksum(name) for name in (*pipeline.inputs(last_stage), *kept)]
        return hashlib.sha256(json.dumps([stages, files, library_digest()], sort_keys=True).encode()).hexdigest()

    def _refuse_if_frozen(self, job: Job) -> None:
        """A frozen stage would give the job the study's own result, whatever the job's settings."""
        pipeline, own = self.snapshot.pipeline, self.snapshot.study.params.read()
        for frozen in pipeline.frozen:
            stages = pipeline.needed_for(frozen)
            has_other_settings = any(
                pipeline.values(name, job.settings) != pipeline.values(name, own) for name in stages
            )
            has_other_photos = job.subset != Subset() and FOLDS in pipeline.inputs(frozen)
            if has_other_settings or has_other_photos:
                raise MirnetError(f"This needs the frozen stage {frozen} to run again. Run `dvc unfreeze {frozen}`.")

    def _restrict(self, subset: Subset) -> None:
        """Give the snapshot the folds and labels of `subset`."""
        root = self.snapshot.root
        remove_folder((root / TEACHER).parent)
        write_all(self._whole)

        def thinned(rows: np.ndarray, share: float = 1.0) -> np.ndarray:
            count = round(share * min(len(rows), subset.most_photos or len(rows)))
            return some_rows(rows, self._clusters, max(2, count))

        if subset != Subset():
            self.snapshot.forget_fixed_stages()
            folds = [
                Fold(fold.number, thinned(fold.train, subset.photos), thinned(fold.choose), thinned(fold.score))
                for fold in self._folds
                if subset.fold in (None, fold.number)
            ]
            save_folds(folds, root / FOLDS)
        if subset.labels < 1:
            schema = commonest_labels(self._schema, self._truth, subset.labels)
            columns = [self._schema.ids.index(label) for label in schema.ids]
            LabelTable(schema.ids, self._truth[:, columns]).save(root / LABELS)
            write_json(root / SCHEMA, schema.model_dump(mode="json"))

    def _taught(self, job: Job) -> dict[str, Any]:
        """Bundle the job's teacher, and return the job's settings with that bundle named."""
        assert job.teacher
        root = self.snapshot.root
        self.snapshot.use(job.teacher)
        self.snapshot.repro("bundle")
        shutil.copytree(root / "models/bundle", root / TEACHER, copy_function=shutil.copyfile)
        return dict(merged(job.settings, {"strategies": {"teacher": TEACHER}}))
