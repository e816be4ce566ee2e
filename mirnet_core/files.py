"""Reading and writing the small files that every package uses."""

import hashlib
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from charset_normalizer import from_bytes

from mirnet_core.errors import MirnetError

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` once the block has finished."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.stem}.partial{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def mapped_array(path: Path, shape: tuple[int, ...]) -> np.memmap:
    """A new .npy file of bytes, to be filled in place."""
    # Written out first: a sparse file would meet a full disk as a crash, not as an error.
    np.save(path, np.broadcast_to(np.uint8(0), shape))
    return np.load(path, mmap_mode="r+")


def write_json(path: Path, content: Any) -> None:
    """Write NumPy values as plain ones, and NaN as null: DVC would show NaN as always changed."""
    text = json.dumps(_plain(content), indent=2, ensure_ascii=False, allow_nan=False)
    with replacing(path) as partial:
        partial.write_text(text + "\n", encoding="utf-8", newline="\n")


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


def decode_text(data: bytes, encoding: str = "") -> str | None:
    """The first encoding that fits wins: a table's few words are too little for a vote, which misreads short GBK."""
    allowed = [encoding] if encoding else _ENCODINGS
    fitting = from_bytes(data, cp_isolation=allowed, threshold=10, preemptive_behaviour=False)
    return (
        str(min(fitting, key=lambda match: (match.encoding != "utf_8", match.encoding == "cp1252")))
        if fitting
        else None
    )
