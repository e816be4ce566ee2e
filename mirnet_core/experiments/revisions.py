"""A study's validation answers as a commit or an experiment holds them, or as they lie in the workspace."""

import json
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException

from mirnet_core.errors import MirnetError, first_few
from mirnet_core.experiments.adoption import AblationRecord, experiment_of
from mirnet_core.experiments.results import OUTCOMES, VALIDATION_FILES, StoredValidation
from mirnet_core.progress import warn
from mirnet_core.report.outdated import changes_since
from mirnet_core.settings import read_yaml
from mirnet_core.study.study import Study

WORKSPACE = "workspace"
SEEN_PHOTOS = "data/imports/holdout.json"  # an ablation divides the photos once, with all its variants' bundles
STALE = "{}: its results are from before the change to {}, which has not been run."


def load_revision(study: Study, name: str, beside: str = "") -> StoredValidation:
    """`name` is a commit, an experiment, an ablation's variant, or `workspace`. No test photo is read.

    `beside` is what it is compared with, which tells whose plan a variant such as `base` is of.
    """
    if name == WORKSPACE:
        answers = _read(study.root, name)
        _check_files(study)
        return answers
    files = DVCFileSystem(str(study.root), rev=commit_of(study, name, beside))
    with TemporaryDirectory() as scratch:
        for path in ("params.yaml", "dvc.lock", *VALIDATION_FILES):
            if path == OUTCOMES:  # or DVC would report a commit from before the first run as a gap in its cache
                _last_stage(Path(scratch), name)
            try:
                for file in files.find(f"/{path}"):
                    copy = Path(scratch, file.lstrip("/"))
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(files.read_bytes(file))
            except (DvcException, FileNotFoundError) as error:
                raise MirnetError(
                    f"{name}: its {path} is not in this computer's DVC cache. `dvc fetch --all-commits` gets "
                    "what was pushed."
                ) from error
        return _read(Path(scratch), name)


def _read(root: Path, name: str) -> StoredValidation:
    _check_lock(root, name)
    if not any((root / OUTCOMES).glob("fold*.npz")):
        raise MirnetError(f"{name} has nothing in {OUTCOMES}. With labelled photos, `dvc repro` fills it.")
    return StoredValidation.read(root)


def commit_of(study: Study, name: str, beside: str = "") -> str:
    """The commit of the newest experiment with this name, of what git knows by it, or of an ablation's variant."""
    listing = study.git("for-each-ref", "--sort=-committerdate", "--format=%(objectname)", f"refs/exps/*/*/{name}")
    with suppress(MirnetError):
        return (listing or study.git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")).split()[0]
    if (experiment := experiment_of(AblationRecord.all_of(study), name, beside)) != name:
        return commit_of(study, experiment)
    raise MirnetError(f'There is no commit or experiment "{name}" here. See `git log` and `dvc exp list -A`.')


def _last_stage(root: Path, name: str) -> str:
    """The stage that wrote the validation results, according to dvc.lock."""
    lock = root / "dvc.lock"
    stages = read_yaml(lock)["stages"] if lock.exists() else {}
    for key, stage in stages.items():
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
    last = _last_stage(root, name)
    stages, params = read_yaml(root / "dvc.lock")["stages"], read_yaml(root / "params.yaml")
    reruns, edits = changes_since(last, stages, params, ignored=SEEN_PHOTOS)
    if reruns:
        raise MirnetError(f"{name}: its later stages have not run since {reruns[0]} did. Finish `dvc repro`.")
    if edits:
        warn(STALE.format(name, ", ".join(sorted(edits))))
