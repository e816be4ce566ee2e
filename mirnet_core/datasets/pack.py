"""A pack: working copies of photos, with their given masks, in one zip file."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal
from zipfile import ZipFile, ZipInfo

from mirnet_core.files import replacing
from mirnet_core.imaging.arrays import Edges, Mask, Photo
from mirnet_core.imaging.io import decode_mask, decode_photo, encode_mask

Role = Literal["train", "external", "unlabelled"]


@dataclass(frozen=True)
class Entry:
    """What is known of a photo without its labels, so that correcting a label leaves the pack unchanged."""

    source: str
    name: str  # the path below the source's photo folder, with forward slashes
    role: Role
    has_mask: bool
    synthetic: bool = False
    box: Edges | None = None  # around the tongue, if the source gives one


def write_pack(path: Path, items: Iterable[tuple[Entry, bytes, bytes | None]]) -> None:
    """Store each entry with its encoded photo and mask. The same items give the same bytes."""
    entries = []
    with replacing(path) as partial, ZipFile(partial, "w") as archive:
        for row, (entry, photo, mask) in enumerate(items):
            entries.append(asdict(entry))
            archive.writestr(ZipInfo(f"photos/{row}"), photo)
            if mask is not None:
                archive.writestr(ZipInfo(f"masks/{row}"), mask)
        archive.writestr(ZipInfo("entries.json"), json.dumps(entries))


class PhotoPack:
    """Random access to a pack. Threads may share one."""

    def __init__(self, path: Path) -> None:
        self._archive = ZipFile(path)
        self.entries = [
            Entry(**entry | {"box": tuple(entry.get("box") or ()) or None})
            for entry in json.loads(self._archive.read("entries.json"))
        ]

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Photo]:
        return map(self.photo, range(len(self)))

    def encoded(self, row: int) -> tuple[bytes, bytes | None]:
        mask = self._archive.read(f"masks/{row}") if self.entries[row].has_mask else None
        return self._archive.read(f"photos/{row}"), mask

    def photo(self, row: int) -> Photo:
        return decode_photo(self._archive.read(f"photos/{row}"))

    def mask(self, row: int) -> Mask | None:
        """The mask that came with the photo, at the working copy's size."""
        return decode_mask(self._archive.read(f"masks/{row}")) if self.entries[row].has_mask else None


def write_masks(path: Path, masks: Iterable[Mask]) -> None:
    """Store one mask for each row of a pack. An empty mask means that no tongue was found."""
    with replacing(path) as partial, ZipFile(partial, "w") as archive:
        for row, mask in enumerate(masks):
            archive.writestr(ZipInfo(f"{row}.png"), encode_mask(mask))


class MaskPack:
    """Random access to the masks that `write_masks` stored."""

    def __init__(self, path: Path) -> None:
        self._archive = ZipFile(path)

    def __getitem__(self, row: int) -> Mask:
        return decode_mask(self._archive.read(f"{row}.png"))
