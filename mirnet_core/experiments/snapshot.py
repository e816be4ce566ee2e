"""A private copy of a study, in which its own stages run with other settings.

The copy shares the study's DVC cache, so DVC repeats no stage that has run with the same code, settings and data,
whether in the study or in a copy. Once the photos are read and divided, the stages that do so are taken out of the
copy's dvc.yaml. From then on, nothing that happens to the study or to its sources can reach a result.
"""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from mirnet_core.errors import MirnetError
from mirnet_core.experiments.pipeline import Pipeline
from mirnet_core.files import checksum, remove_folder, write_json
from mirnet_core.libraries import library_digest, note_libraries
from mirnet_core.params.nesting import assign
from mirnet_core.settings import read_yaml
from mirnet_core.study.study import Study

FIXED_STAGES = ("code", "demo", "ingest", "holdout", "split")
LIBRARIES = "libraries.json"
CONFIG = """\
[core]
    no_scm = true
    analytics = false
    check_update = false
[cache]
    dir = '''{cache}'''
    type = "reflink,hardlink,copy"
"""


class Snapshot:
    """A study's code and data as they were at one moment."""

    def __init__(self, study: Study, root: Path, base: dict[str, Any]) -> None:
        self.study, self.root = study, root
        self._params_text = study.params.path.read_bytes()
        whole = Pipeline.load(study.root)
        self.pipeline = whole.without(FIXED_STAGES)
        layouts = [source["layout"] for source in base["sources"].values()]
        self.inputs = [*whole.inputs("evaluate"), base["schema"], *layouts]
        self.checksum = cache(self._checksum)

        self._copy_study([source["path"] for source in base["sources"].values()])
        self.use(base)
        if whole.frozen:
            self._dvc("checkout", *whole.frozen)
        self.repro("split")
        self._fix_data()

    @classmethod
    @contextmanager
    def take(cls, study: Study, name: str, base: dict[str, Any]) -> Iterator[Self]:
        """`base` is all of params.yaml, and says which photos there are and how they are divided."""
        root = study.root / ".dvc/tmp/snapshots" / name
        (root / ".dvc").mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(root / ".dvc/snapshot.lock").acquire(blocking=False)
        except Timeout:
            raise MirnetError(f"Another command is running {name} in this study. Wait until it ends.") from None
        with lock:
            _clear(root)
            try:
                yield cls(study, root, base)
            finally:
                _clear(root)

    def use(self, settings: dict[str, Any]) -> None:
        """Make these the copy's params.yaml."""
        params = Study(self.root).params
        params.path.write_bytes(self._params_text)
        with params.editing() as document:
            list(assign(document, settings))
            for source in document["sources"].values():
                if source["path"].startswith(".."):
                    source["path"] = str((self.study.root / source["path"]).resolve())

    def forget_fixed_stages(self) -> None:
        """Take them out of dvc.lock too, where other folds or labels would make the bundle look out of date."""
        lock = read_yaml(self.root / "dvc.lock")
        stages = {name: stage for name, stage in lock["stages"].items() if name in self.pipeline.stages}
        write_json(self.root / "dvc.lock", lock | {"stages": stages})

    def repro(self, *arguments: str) -> None:
        self._dvc("repro", *arguments)

    def _dvc(self, *arguments: str) -> None:
        sys.stdout.flush()
        Study(self.root).watch(sys.executable, "-m", "dvc", *arguments)

    def _copy_study(self, sources: list[str]) -> None:
        tracked = self.study.git("ls-files", "-z").split("\0")[:-1]
        own = [name for name in tracked if not name.startswith((".dvc/", "data/", "metrics/", "models/"))]
        for name in sources:
            if not name.startswith("data/demo/"):
                self._copy(name, _link)
        for name in (*self.inputs, "dvc.yaml", "dvc.lock", ".dvcignore", *own):
            self._copy(name, shutil.copy2)
        cache_folder = self.study.root / self.study.dvc("cache", "dir").strip()
        (self.root / ".dvc/config").write_text(CONFIG.format(cache=cache_folder), encoding="utf-8")

    def _copy(self, name: str, copy: Callable[..., object]) -> None:
        """What lies outside the study is read where it is."""
        original, place = self.study.root / name, self.root / name
        if Path(name).is_absolute() or name.startswith("..") or place.exists():
            return
        if original.is_dir():
            shutil.copytree(original, place, copy_function=copy, ignore_dangling_symlinks=True)
        elif original.exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            copy(original, place)

    def _fix_data(self) -> None:
        stages = self.pipeline.stages
        # DVC's cache knows nothing of libraries. If the study has trained with others too, its results cannot serve.
        if len(note_libraries(self.study.root / ".dvc/tmp/libraries")) > 1:
            write_json(self.root / LIBRARIES, library_digest())
            stages = {name: stage | {"deps": [*stage.get("deps", []), LIBRARIES]} for name, stage in stages.items()}
        write_json(self.root / "dvc.yaml", {"stages": stages})

    def _checksum(self, name: str) -> dict[str, str]:
        """The checksums of a file, or of a folder's files."""
        files = filter(Path.is_file, [self.root / name, *(self.root / name).rglob("[!.]*")])
        return {file.relative_to(self.root).as_posix(): checksum(file) for file in files}


def _link(original: str, place: str) -> None:
    """A source is read only once, and may be large, so it is not copied where the disk has hard links."""
    try:
        os.link(os.path.realpath(original), place)
    except OSError:
        shutil.copy2(original, place)


def _clear(root: Path) -> None:
    """.dvc stays, since it holds the checkpoints of an interrupted training."""
    for path in root.iterdir():
        if not path.is_dir():
            path.unlink()
        elif path.name != ".dvc":
            remove_folder(path)
