"""A study: a git and DVC repository with its own copy of the pipeline."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha1
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, Self

from packaging.version import Version

from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.settings import Source
from mirnet_core.datasets.source import Listing
from mirnet_core.errors import MirnetError, first_few, refuse_to_replace
from mirnet_core.files import SCRATCH, read_json, remove_file, remove_folder, scratch_folder, write_all, write_json
from mirnet_core.labels.schema import Schema
from mirnet_core.params.recipe import PACKAGE, TEMPLATE
from mirnet_core.progress import warn
from mirnet_core.study.params_file import ParamsFile
from mirnet_core.version import __version__

FORMAT = 2  # version 0.1.0 refuses a study above format 1
MARKER = ".mirnet.json"
READY = ".mirnet.ready"  # a finished study, on its way up into the folder around it
PIPELINE = {
    "mirnet_core": PACKAGE,
    "stages": TEMPLATE / "stages",
    "dvc.yaml": TEMPLATE / "dvc.yaml",
    "constraints.txt": TEMPLATE / "constraints.txt",  # the versions of the libraries that this pipeline was tested with
}
STARTING_FILES = ("params.yaml", "suggested.txt", "data/imported/README.md")
MANUAL_MASKS = "data/manual_masks"
LINE_LISTS = (".gitignore", ".dvcignore", ".gitattributes")


@dataclass(frozen=True)
class Study:
    """A study's folder, and the git and DVC commands that are run in it."""

    root: Path

    @property
    def params(self) -> ParamsFile:
        return ParamsFile(self.root / "params.yaml")

    @property
    def version(self) -> str:
        """The version of MIRNet that made the study, or last updated it."""
        marker = read_json(self.root / MARKER)
        if marker["format"] == 1:
            return "0.1.0"
        return str(marker.get("version", __version__))  # MIRNet's own checkout records none

    @property
    def schema(self) -> Schema:
        return Schema.load(self.root / self.params.read()["schema"])

    def listing(self, source: Source) -> Listing:
        return Listing(self.root / source.path, Layout.load(self.root / source.layout), self.schema, source.role)

    def chose(self, choice: Literal["recipe", "target"]) -> bool:
        """Whether the user has made this choice. The settings cannot tell, since she may have chosen the defaults."""
        return bool(read_json(self.root / MARKER).get(f"chose_{choice}"))

    def note_in_marker(self, **facts: object) -> None:
        marker = self.root / MARKER
        write_json(marker, (read_json(marker) if marker.exists() else {}) | facts)

    @classmethod
    def find(cls, any_version: bool = False) -> Self:
        """The study that holds the working directory. Only with `any_version` may it be older than this MIRNet."""
        root = next((folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / MARKER).is_file()), None)
        if root is None:
            raise MirnetError(f"{Path.cwd()} is not in a study. Change to one, or make one with `mirnet init`.")
        study = cls(root)
        mismatch = f"{root}: this study is of MIRNet {study.version}, and {__version__} is installed."
        if read_json(root / MARKER)["format"] > FORMAT or Version(study.version) > Version(__version__):
            raise MirnetError(f"{mismatch} A study cannot go back to an older version. Install a newer MIRNet.")
        if study.version != __version__ and not any_version:
            raise MirnetError(f"{mismatch} Run `mirnet update` first. It keeps your settings, sources and results.")
        return study

    @classmethod
    @contextmanager
    def create(cls, folder: Path) -> Iterator[Self]:
        """Yield a new study in a hidden folder. It is committed afterwards, and only then appears in `folder`."""
        root = folder.expanduser().resolve()
        if root.exists() and (root.is_file() or any(path.name != SCRATCH for path in root.iterdir())):
            raise MirnetError(f"{folder} is not empty. Give a new or empty folder.")
        if not shutil.which("git"):
            raise MirnetError("A study is a git repository. Install git first.")
        with scratch_folder(root) as scratch:
            study = cls(scratch)
            study._copy_pipeline()
            study.write_marker()
            study.git("init", "--quiet", "--initial-branch=main")
            study.dvc("init")
            shutil.copyfile(TEMPLATE / ".dvc/config", scratch / ".dvc/config")
            yield study
            study._commit("Start the study")
            scratch.rename(root / READY)
        cls.finish_creating(root)

    @staticmethod
    def finish_creating(folder: Path) -> bool:
        """Move a committed study into place, if one is waiting in `folder`. It cannot run until all of it is there."""
        ready = folder.expanduser() / READY
        if not ready.is_dir():
            return False
        remove_folder(ready.with_name(SCRATCH))
        for path in sorted(ready.iterdir(), key=lambda path: (path.name == MARKER, path.name == "dvc.yaml")):
            path.rename(ready.with_name(path.name))
        ready.rmdir()
        return True

    def replace_pipeline(self, force: bool = False) -> None:
        """Replace the pipeline's own files. Whatever else the user keeps among them stays."""
        if self.root == PACKAGE.parent:
            raise MirnetError("This is MIRNet's own checkout. Update it with git.")
        installed, written = _installed(), self._written_earlier()
        present = {name: _blob(self.root / name) for name in {*installed, *written} if (self.root / name).is_file()}
        edited = [name for name in sorted(present) if present[name] not in (written.get(name), installed.get(name))]
        committed = self._blobs("HEAD")
        kept = [name for name in edited if present[name] == committed.get(name)]
        if not force:
            refuse_to_replace([name for name in edited if name not in kept], "Commit them first")
        if kept:
            commit = self.git("rev-parse", "--short", "HEAD").strip()
            warn(f"Your changes to {first_few(kept)} are replaced. `git checkout {commit} -- FILE` brings one back.")
        self._copy_pipeline(obsolete=present.keys() - installed.keys())

    def track(self, path: str) -> None:
        """Keep a file or folder in DVC's cache. It is only read, so a kill cannot harm it."""
        for name in (f"{path}.dvc", ".dvc/tmp/rwlock"):  # DVC rewrites these in place, and stops at an empty one
            if (file := self.root / name).is_file() and not file.stat().st_size:
                file.unlink()
        self.dvc("add", "--no-relink", path)  # with --quiet, DVC would not say why it fails

    def keep_manual_masks(self) -> None:
        """Put the manual masks into DVC's cache, and take them out of git, since their names may be patients'."""
        self.git("rm", "-r", "--cached", "--force", "--quiet", "--ignore-unmatch", MANUAL_MASKS)
        self.track(MANUAL_MASKS)
        self.git("add", f"{MANUAL_MASKS}.dvc")  # an experiment in a temporary copy has only the files that git knows

    def start_keeping_manual_masks(self) -> None:
        """Once DVC keeps the folder, `dvc repro` and `dvc exp run` take in each new mask by themselves.

        A study with nothing of its own in DVC is left as it is, since its clone can run without a remote.
        """
        has_masks = any(path.name != "README.md" for path in (self.root / MANUAL_MASKS).glob("[!.]*"))
        if not self._keeps_manual_masks() and (has_masks or any(self.root.glob("data/raw/*.dvc"))):
            self.keep_manual_masks()

    def snapshot(self, names: Iterable[str]) -> str:
        """Keep these files as they are now, for `git checkout`, without a commit or a change to git's index."""
        with TemporaryDirectory() as scratch:
            index = str(Path(scratch, "index"))
            self._run("git", "add", "--force", "--", *names, GIT_INDEX_FILE=index)
            return self._run("git", "write-tree", GIT_INDEX_FILE=index)[:12]

    def git(self, *arguments: str) -> str:
        return self._run("git", "-c", "core.quotePath=false", *arguments)

    def dvc(self, *arguments: str) -> str:
        return self._run(sys.executable, "-m", "dvc", *arguments)

    def watch(self, *command: str) -> None:
        """Run a command with its output shown. DVC starts each stage with the `python` that is first on the path."""
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        if subprocess.run(command, cwd=self.root, env=os.environ | {"PATH": path}, check=False).returncode:
            raise MirnetError("That failed, as shown above. Once it is fixed, the same command goes on from here.")

    def _keeps_manual_masks(self) -> bool:
        pointer = self.root / f"{MANUAL_MASKS}.dvc"
        return pointer.is_file() and pointer.stat().st_size > 0  # a kill can leave it empty

    def _written_earlier(self) -> dict[str, str]:
        """The pipeline's files as MIRNet last wrote them. The first studies have them only in their first commit."""
        if written := read_json(self.root / MARKER).get("pipeline"):
            return dict(written)
        return self._blobs(self.git("rev-list", "--max-parents=0", "HEAD").split()[-1])

    def _blobs(self, commit: str) -> dict[str, str]:
        entries = self.git("ls-tree", "-r", "-z", commit, "--", *PIPELINE).split("\0")[:-1]
        return {name: about.split()[2][:16] for about, name in (entry.split("\t", 1) for entry in entries)}

    def _copy_pipeline(self, obsolete: Iterable[str] = ()) -> None:
        contents = {name: path.read_bytes() for name, path in _pipeline_files().items()}
        starting = [*STARTING_FILES] if self._keeps_manual_masks() else [*STARTING_FILES, f"{MANUAL_MASKS}/README.md"]
        contents |= {name: (TEMPLATE / name).read_bytes() for name in starting if not (self.root / name).exists()}
        for name in LINE_LISTS:  # the user's own lines stay
            path = self.root / name
            own = path.read_bytes().splitlines() if path.exists() else []
            new = [line for line in (TEMPLATE / name).read_bytes().splitlines() if line not in own]
            contents[name] = b"\n".join([*own, *new, b""])
        files = {self.root / name: content for name, content in contents.items()}
        write_all({path: new for path, new in files.items() if not path.is_file() or path.read_bytes() != new})
        for name in obsolete:
            remove_folder((self.root / name).with_name("__pycache__"))
            remove_file(self.root / name, self.root)

    def write_marker(self) -> None:
        self.note_in_marker(format=FORMAT, version=__version__, pipeline=_installed())

    def _commit(self, message: str) -> None:
        self.git("add", "--all")
        if not self._keeps_manual_masks():  # stages depend on the folder, so a clone must have it
            self.git("add", "--force", f"{MANUAL_MASKS}/README.md")
        configured = self.git("config", "--list").lower()
        stand_ins = [f"{key}=mirnet" for key in ("user.name", "user.email") if f"{key}=" not in configured]
        self.git(*(word for setting in stand_ins for word in ("-c", setting)), "commit", "--quiet", "-m", message)

    def _run(self, *command: str, **variables: str) -> str:
        # DVC reports its use unless told not to, and `dvc init` runs before a study has a config that tells it.
        environment = os.environ | {"DVC_NO_ANALYTICS": "1", "PYTHONIOENCODING": "utf-8"} | variables
        # git writes UTF-8, whatever the system's code page.
        done = subprocess.run(
            command,
            cwd=self.root,
            env=environment,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if done.returncode:
            said = (done.stderr or done.stdout).partition("Having any troubles?")[0].strip()  # DVC's closing line
            raise MirnetError(f"`{' '.join(command)}` failed:\n{said}")
        return done.stdout


def _pipeline_files() -> dict[str, Path]:
    """The installed pipeline's files, by their names in a study."""
    return {
        Path(top, path.relative_to(source)).as_posix(): path
        for top, source in PIPELINE.items()
        for path in [source, *sorted(source.rglob("[!.]*"), key=Path.as_posix)]
        if path.is_file() and path.parent.name != "__pycache__"
    }


def _installed() -> dict[str, str]:
    return {name: _blob(path) for name, path in _pipeline_files().items()}


def _blob(path: Path) -> str:
    """The first 16 digits of git's hash of the file."""
    content = path.read_bytes()
    return sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()[:16]
