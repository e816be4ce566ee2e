"""Which way up each fit photo's tongue lies. It is stored with the masks, which stay in their photos' own frames."""

import json
from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile, ZipInfo

NAME = "turns.json"


def store_turns(masks: Path, turns: Sequence[int]) -> None:
    """Add to the file of masks the quarter turns, anticlockwise, that set each row's tongue upright."""
    with ZipFile(masks, "a") as archive:
        archive.writestr(ZipInfo(NAME), json.dumps(turns))


def load_turns(masks: Path) -> list[int]:
    """Each row's turns. The masks of an earlier version have none."""
    with ZipFile(masks) as archive:
        names = archive.namelist()
        return list(json.loads(archive.read(NAME))) if NAME in names else [0] * len(names)
