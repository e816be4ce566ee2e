"""A study's validation results as a commit or an experiment holds them, or as they lie in the workspace."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException

from mirnet_core.datasets.catalogue import load_records
from mirnet_core.errors import MirnetError, first_few
from mirnet_core.evaluation.cohort import Cohort
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.evaluation.validation import Validation
from mirnet_core.experiments.adoption import Record, experiment_of
from mirnet_core.files import read_json
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable
from mirnet_core.progress import warn
from mirnet_core.settings import read_yaml
from mirnet_core.study.study import Study

WORKSPACE = "workspace"
OUTCOMES, AUDIT = "data/validation", "metrics/audit.json"
SCHEMA, LABELS, RECORDS = (f"data/fit/{name}" for name in ("schema.json", "labels.npz", "records.csv"))
COLOURS, USABLE = "data/crops/colour_statistics.npy", "data/crops/usable.npy"
STALE = "{}: its results are from before the change to {}, which has not been run."


@dataclass(frozen=True)
class Revision:
    """One version of a study. Nothing of its test photos is read."""

    validation: Validation
    sources: dict[str, dict[str, Any]]  # those that train, as the audit describes them

    @classmethod
    def load(cls, study: Study, name: str) -> Self:
        if name == WORKSPACE:
            revision = cls._read(study.root, name)
            _check_files(study)
            return revision
        files = DVCFileSystem(str(study.root), rev=commit_of(study, name))
        with TemporaryDirectory() as scratch:
            for path in ("params.yaml", "dvc.lock", OUTCOMES, AUDIT, SCHEMA, LABELS, RECORDS, COLOURS, USABLE):
                if path == OUTCOMES:  # or DVC would report a commit from before the first run as a gap in its cache
                    _last_stage(Path(scratch), name)
                try:
                    for file in files.find(f"/{path}"):
                        (copy := Path(scratch, file.lstrip("/"))).parent.mkdir(parents=True, exist_ok=True)
                        copy.write_bytes(files.read_bytes(file))
                except (DvcException, FileNotFoundError) as error:
                    raise MirnetError(
                        f"{name}: its {path} is not in this computer's DVC cache. `dvc fetch --all-commits` gets "
                        "what was pushed."
                    ) from error
            return cls._read(Path(scratch), name)

    @classmethod
    def _read(cls, root: Path, name: str) -> Self:
        _check_lock(root, name)
        if not (outcomes := sorted((root / OUTCOMES).glob("fold*.npz"))):
            raise MirnetError(f"{name} has nothing in {OUTCOMES}. With labelled photos, `dvc repro` fills it.")
        arrays = np.load(root / COLOURS), np.load(root / USABLE)
        fit = Cohort(LabelTable.load(root / LABELS).values, load_records(root / RECORDS), *arrays)
        return cls(
            Validation(Schema.load(root / SCHEMA), fit, {path.stem: Outcome.load(path) for path in outcomes}),
            {key: source for key, source in read_json(root / AUDIT)["sources"].items() if source["role"] == "train"},
        )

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


def commit_of(study: Study, name: str) -> str:
    """Of the newest experiment with this name, of whatever git knows by it, or else of an ablation's variant."""
    listing = study.git("for-each-ref", "--sort=-committerdate", "--format=%(objectname)", f"refs/exps/*/*/{name}")
    with suppress(MirnetError):
        return (listing or study.git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")).split()[0]
    if (experiment := experiment_of(Record.all_of(study), name)) != name:
        return commit_of(study, experiment)
    raise MirnetError(f'There is no commit or experiment "{name}" here. See `git log` and `dvc exp list -A`.')


def _last_stage(root: Path, name: str) -> str:
    """The one that wrote the validation results."""
    for key, stage in read_yaml(root / "dvc.lock")["stages"].items() if (root / "dvc.lock").exists() else ():
        if any(out["path"] == OUTCOMES for out in stage.get("outs", [])):
            return str(key)
    raise MirnetError(f"{name} holds no validation results, which `dvc repro` makes and dvc.lock records.")


def _check_files(study: Study) -> None:
    """Photos, labels or code that changed after the workspace's last run are not in its results."""
    stage = _last_stage(study.root, WORKSPACE)
    with suppress(MirnetError):  # DVC does not answer while it runs another command
        stages = json.loads(study.dvc("status", "--json", "--with-deps", stage)).values()
        changes = (change for own in stages for change in own if isinstance(change, dict))
        if files := {path for change in changes for path in change.get("changed deps", ())} - {"params.yaml"}:
            warn(STALE.format(WORKSPACE, first_few(sorted(files))))


def _check_lock(root: Path, name: str) -> None:
    """A run that stopped half way leaves answers for other photos. Settings that were edited since have none yet."""
    waiting, edited = [_last_stage(root, name)], set()
    stages, params = read_yaml(root / "dvc.lock")["stages"], read_yaml(root / "params.yaml")
    outputs = {out["path"]: (key, out.get("md5")) for key, stage in stages.items() for out in stage.get("outs", [])}
    for key in waiting:
        for dep in (dep for dep in stages[key].get("deps", []) if dep["path"] in outputs):
            earlier, md5 = outputs[dep["path"]]
            if md5 != dep.get("md5"):
                raise MirnetError(f"{name}: its {key} stage has not run since {earlier} did. Finish `dvc repro`.")
            waiting += [earlier] * (earlier not in waiting)
        for setting, value in stages[key].get("params", {}).get("params.yaml", {}).items():
            if reduce(lambda values, part: (values or {}).get(part), setting.split("."), params) != value:
                edited.add(setting)
    if edited:
        warn(STALE.format(name, ", ".join(sorted(edited))))
