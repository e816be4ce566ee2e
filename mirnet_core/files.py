"""Reading and writing the small files that every package uses."""

import hashlib
import json
import math
import os
import shutil
import stat
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Self

import numpy as np

from mirnet_core.errors import MirnetError

SCRATCH = ".mirnet.partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` once the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Short, since the name itself may be as long as the system allows. A rerun takes over what a kill has left.
    partial = path.with_name(f".{zlib.crc32(os.fsencode(path.name)):08x}.partial{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)) and error.strerror:
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_all(contents: Mapping[Path, bytes]) -> None:
    """Write the files, and only then put them in place, in order. So a full disk changes none of them."""
    with ExitStack() as stack:
        for path, content in reversed(list(contents.items())):
            stack.enter_context(replacing(path)).write_bytes(content)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield an empty hidden folder in `parent`. git ignores it, also after a kill, and the next run removes it."""
    home = parent / SCRATCH
    made = [folder for folder in home.parents if not folder.exists()]

    def clear() -> None:
        for folder in filter(Path.is_dir, home.glob("*")):  # while git still ignores them
            remove_folder(folder)
        if not any(map(Path.is_dir, home.glob("*"))):
            remove_folder(home)

    clear()
    try:
        home.mkdir(parents=True, exist_ok=True)
        (home / ".gitignore").write_bytes(b"*\n")
        yield Path(mkdtemp(dir=home))
    finally:
        clear()
        with suppress(OSError):  # unless they hold something by now
            for folder in made:
                folder.rmdir()


def remove_folder(folder: Path) -> None:
    """Remove as much of a folder as possible. An error here would hide the one that is being cleaned up after."""
    shutil.rmtree(folder, ignore_errors=True)
    for path in folder.rglob("*"):  # Windows does not delete git's read-only files
        with suppress(OSError):
            if path.is_file() and not path.is_symlink():
                path.chmod(stat.S_IREAD | stat.S_IWRITE)
    shutil.rmtree(folder, ignore_errors=True)


def remove_file(path: Path, top: Path) -> None:
    """Remove the file, and each folder below `top` that it leaves empty."""
    path.unlink(missing_ok=True)
    with suppress(OSError):
        for folder in path.relative_to(top).parents[:-1]:
            (top / folder).rmdir()


def mapped_array(path: Path, shape: tuple[int, ...]) -> np.memmap:
    """A new .npy file of bytes, to be filled in place."""
    # Written out first: a sparse file would meet a full disk as a crash, not as an error.
    np.save(path, np.broadcast_to(np.uint8(0), shape))
    return np.load(path, mmap_mode="r+")


def as_json(content: Any) -> str:
    """JSON with NumPy values as plain ones, and NaN as null: DVC would show NaN as always changed."""
    return json.dumps(_plain(content), indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def write_json(path: Path, content: Any) -> None:
    write_all({path: as_json(content).encode()})


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise MirnetError(f"{path}: cannot be read as JSON ({error}).") from error


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass(frozen=True)
class Arrays:
    """A dataclass whose fields are all arrays, and are stored by their names in one .npz file."""

    def save(self, path: Path) -> None:
        with replacing(path) as partial:
            np.savez(partial, **asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            return cls(**stored)
