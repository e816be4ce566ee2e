"""The answers of a review. Each is a manual mask, and whatever it replaces is kept, so that it can be withdrawn."""

from base64 import b64decode, b64encode
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeAlias

from mirnet_core.datasets.mask_files import BadMask
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.errors import MirnetError
from mirnet_core.files import read_json, remove_file, replacing, write_all, write_json
from mirnet_core.imaging.arrays import Mask
from mirnet_core.imaging.io import encode_mask, find_files
from mirnet_core.segmentation.manual import MANUAL_MASKS, ManualMasks, Ties, mean_colours
from mirnet_core.web.local import PageError

HISTORY = "data/review"  # neither git nor DVC keeps it, and no stage reads it

Pile: TypeAlias = Literal["replaced", "withdrawn"]
Click: TypeAlias = dict[str, Any]  # `at`, a pixel's x and y, and whether it lies `inside`


@dataclass(frozen=True)
class Answer:
    """A manual mask's file, in any format, with all that it takes to put it back."""

    file: str  # below data/manual_masks
    content: str  # in base64
    drawn_on: str  # the mean colours of its photo, as `Ties` keeps them


class Answers:
    """A study's manual masks, with the earlier answers and the unsaved clicks of each photo.

    All is read from disk each time, since another program may save a mask while the page is open.
    """

    def __init__(self, root: Path, pack: PhotoPack) -> None:
        self._pack, self._ties = pack, Ties(root)
        self._folder, self._history = root / MANUAL_MASKS, root / HISTORY
        self._names = [f"{entry.source}/{entry.name}" for entry in pack.entries]
        self.rows = {name: row for row, name in enumerate(self._names)}
        self.outdated = set(self._ties.outdated(pack, self.manual()))  # the photo has changed under its mask
        self.changed = False

    def manual(self) -> ManualMasks:
        return ManualMasks(self._folder, self._pack.entries)

    def present(self, row: int, manual: ManualMasks) -> Answer | None:
        if not (path := manual.files.get(row)):
            return None
        content = path.read_bytes()
        drawn_on = self._ties.drawn_on(manual.name_for(row), content) or mean_colours(self._pack.photo(row))
        return Answer(path.relative_to(self._folder).as_posix(), b64encode(content).decode(), drawn_on)

    def version(self, row: int, manual: ManualMasks) -> str:
        """A digest of the photo and its mask. A tab names the one that it shows, so it changes nothing unseen."""
        mask = manual.files[row].read_bytes() if row in manual.files else b""
        return sha256(self._pack.encoded(row)[0] + mask).hexdigest()

    def answer_with(self, mask: Mask, row: int, manual: ManualMasks) -> Answer:
        """The mask as an answer. It is read as the pipeline will read it, so that none is saved that would stop it."""
        file, content, photo = f"{manual.name_for(row)}.png", encode_mask(mask), self._pack.photo(row)
        if row in manual.files and manual.files[row].suffix.lower() == ".png":
            file = manual.files[row].relative_to(self._folder).as_posix()
        with TemporaryDirectory() as trial:
            write_all({Path(trial, file): content})
            try:
                ManualMasks(Path(trial), self._pack.entries).mask(row, photo)
            except BadMask as error:
                raise PageError(
                    "Not saved: this outline takes in the photo's corners, so it would be read as the background. "
                    "Click to redraw it.",
                    "未保存：轮廓包含照片的角落，会被当作背景。请点击重绘。",
                ) from error
            except MirnetError as error:
                raise PageError(
                    f"Not saved: {file} would fit several photos. Rename one of them in its source.",
                    f"未保存：{file} 对应多张同名照片，请重命名其中一张。",
                ) from error
        return Answer(file, b64encode(content).decode(), mean_colours(photo))

    def piles(self, row: int, manual: ManualMasks) -> dict[Pile, list[Answer | None]]:
        """The photo's replaced and withdrawn answers, the latest last. None stands for a time without an answer."""
        path, present = self._file("earlier", row), self.present(row, manual)
        stored = read_json(path) if path.exists() else {"replaced": [], "withdrawn": []}
        piles = {name: [each and Answer(**each) for each in pile] for name, pile in stored.items()}
        for pile in piles.values():  # an answer leaves its pile only once it is in place, so a kill loses none
            while pile and pile[-1] == present:
                pile.pop()
        return piles

    def put(self, answer: Answer | None, row: int, manual: ManualMasks, pile: Pile) -> None:
        """Make this the photo's answer, after laying the present one on `pile`."""
        piles, present = self.piles(row, manual), self.present(row, manual)
        if present or pile == "replaced":
            piles[pile].append(present)
        stored = {name: [each and asdict(each) for each in answers] for name, answers in piles.items()}
        write_json(self._file("earlier", row), stored)
        self.changed = True
        if answer:
            self._write(answer, manual.name_for(row), manual.files.get(row))
        elif present:
            remove_file(self._folder / present.file, self._folder)
        self.outdated.discard(row)
        if answer and not Ties.fits(answer.drawn_on, self._pack.photo(row)):
            self.outdated.add(row)

    def _write(self, answer: Answer, name: str, earlier: Path | None) -> None:
        path, content = self._folder / answer.file, b64decode(answer.content)
        self._ties.tie(name, content, answer.drawn_on)
        with replacing(path) as unfinished:
            unfinished.write_bytes(content)
            if earlier and earlier != path:  # first, since two masks of one photo would stop the pipeline
                remove_file(earlier, self._folder)

    def keep_clicks(self, clicks: list[Click], row: int, manual: ManualMasks) -> None:
        if clicks:
            draft = {"photo": self._names[row], "version": self.version(row, manual), "clicks": clicks}
            write_json(self._file("clicks", row), draft)
        else:
            self._file("clicks", row).unlink(missing_ok=True)

    def unsaved_clicks(self, manual: ManualMasks) -> dict[int, list[Click]]:
        """The clicks by row. Those that an answer has since overruled come back if it is withdrawn."""
        clicks = {}
        for draft in map(read_json, find_files(self._history / "clicks", {".json"})):
            row = self.rows.get(draft["photo"])
            if row is not None and draft["version"] == self.version(row, manual):
                clicks[row] = draft["clicks"]
        return clicks

    def _file(self, kind: str, row: int) -> Path:
        digest = sha256(self._names[row].encode(errors="surrogatepass")).hexdigest()
        return self._history / kind / f"{digest[:32]}.json"
