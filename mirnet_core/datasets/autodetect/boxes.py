"""Which of a folder's files hold bounding boxes, and which of their classes is the tongue."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mirnet_core.datasets.box_files import BoxFile, is_tongue, read_boxes
from mirnet_core.errors import MirnetError
from mirnet_core.files import decode_text
from mirnet_core.settings import read_yaml

_SAMPLE = 40
_CLASS_LISTS = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml")


def sample_boxes(files: Sequence[Path]) -> list[BoxFile | None]:
    """The readable and non-empty ones among a spread of `files`. None stands for a file of outlines."""
    sample = []
    for path in files[:: max(1, len(files) // _SAMPLE)]:
        with suppress(MirnetError):
            sample.append(read_boxes(path))
    return [file for file in sample if file is None or file.boxes]


def tongue_class(boxes: Sequence[Path], files: Sequence[Path]) -> str | None:
    """The class that is called tongue, in the boxes or in YOLO's list of classes, or else the only class."""
    classes = sorted({name for file in sample_boxes(boxes) if file for name, _ in file.boxes})
    names = {number: name for path in files if path.name.lower() in _CLASS_LISTS for number, name in _classes(path)}
    called = [each for each in classes if is_tongue(names.get(each, each))]
    return called[0] if called else classes[0] if len(classes) == 1 else None


def _classes(path: Path) -> list[tuple[str, str]]:
    names: object = None
    if path.suffix.lower() != ".yaml":
        names = (decode_text(path.read_bytes()) or "").splitlines()
    else:
        with suppress(MirnetError, LookupError, TypeError):
            names = read_yaml(path)["names"]
    numbered = names.items() if isinstance(names, dict) else enumerate(names) if isinstance(names, list) else ()
    return [(str(number), str(name)) for number, name in numbered]
