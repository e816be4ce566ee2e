"""What the page of `mirnet review` asks of its server: the photos, SAM's outlines, and saving or withdrawing."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from mirnet_core.errors import MirnetError
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.io import decode_mask, encode_mask
from mirnet_core.imaging.sheets import overlay, thumbnail
from mirnet_core.segmentation.manual import ManualMasks
from mirnet_core.web.answers import Answers, Click
from mirnet_core.web.local import PageError, data_uri, in_both_languages, serving
from mirnet_core.web.outliner import Outliner, deepest_point
from mirnet_core.web.proposals import read_proposals
from mirnet_core.web.rendering import render

if TYPE_CHECKING:
    from mirnet_core.segmentation.foundation import Sam


class Review:
    """The review of the study at `root`. The page names a photo as `SOURCE/NAME`, and holds the outline itself."""

    def __init__(self, root: Path, load_sam: Callable[[], "Sam"]) -> None:
        self._pack, self._proposals = read_proposals(root)
        self._outliner = Outliner(self._pack, load_sam)
        self.answers = Answers(root, self._pack)
        self.lock = Lock()  # for the files of the answers
        # The order holds while the server runs, so that a photo keeps its number.
        doubtful = {row for row, proposal in self._proposals.items() if proposal.doubtful}
        self._doubtful = doubtful | self.answers.outdated
        self._order = sorted(
            self._proposals, key=lambda row: (row not in self.answers.outdated, row not in self._doubtful)
        )

    def serving(self, target: str, port: int) -> AbstractContextManager[int]:
        actions: list[Callable[..., object]] = [self.photos, self.thumbnails, self.show, self.outline]
        actions += [self.keep_clicks, self.save, self.withdraw, self.bring_back]
        return serving(render("review.html", target), actions, port)

    def photos(self) -> list[dict[str, Any]]:
        """Every photo with its state: first those that have changed under their mask, then the least certain."""
        with self.lock:
            manual = self.answers.manual()
            corrected, unsaved = manual.files.keys() - self.answers.outdated, self.answers.unsaved_clicks(manual)
        names = list(self.answers.rows)
        return [
            {
                "name": names[row],
                "doubtful": row in self._doubtful,
                "corrected": row in corrected,
                "unsaved": row in unsaved,
            }
            for row in self._order
        ]

    def thumbnails(self, names: list[str]) -> list[dict[str, Any]]:
        """A small picture of each photo with its outline, and whether it has none."""
        manual, tiles = self.answers.manual(), []
        for row in map(self._row, names):
            photo = self._pack.photo(row)
            mask, _ = self._mask(row, photo, manual)
            tiles.append({"picture": data_uri(thumbnail(overlay(photo, mask))), "empty": not mask.any()})
        return tiles

    def show(self, name: str, upcoming: str | None = None) -> dict[str, Any]:
        """A photo with its present mask. `upcoming` is the photo that will probably be shown next."""
        row = self._row(name)
        photo, proposal = self._pack.photo(row), self._proposals[row]
        self._outliner.prefetch([row, self._row(upcoming)] if upcoming else [row])
        with self.lock:
            manual = self.answers.manual()
            mask, problem = self._mask(row, photo, manual)
            origin = proposal.origin
            if row in manual.files and not problem:
                origin = "outdated" if row in self.answers.outdated else "corrected" if mask.any() else "no_tongue"
            piles = self.answers.piles(row, manual)
            return {
                "name": name,
                "version": self.answers.version(row, manual),
                "picture": data_uri(photo),
                "outline": _for_page(mask),
                "clicks": self.answers.unsaved_clicks(manual).get(row, []),
                "origin": origin,
                "certainty": None if row in manual.files else proposal.certainty,
                "synthetic": self._pack.entries[row].synthetic,
                "problem": problem,
                "canWithdraw": row in manual.files or bool(piles["replaced"]),
                "canBringBack": bool(piles["withdrawn"]),
                "samIsLoaded": self._outliner.sam is not None,
            }

    def outline(self, name: str, mask: str, clicks: list[Click]) -> dict[str, str]:
        """SAM's answer to the clicks. Until one is inside, `mask` says where the tongue is."""
        row = self._row(name)
        present = _from_page(mask, self._pack.photo(row))
        height, width = present.shape
        inside = [tuple(click["at"]) for click in clicks if click["inside"]]
        outside = [tuple(click["at"]) for click in clicks if not click["inside"]]
        if not all(0 <= x < width and 0 <= y < height for x, y in (*inside, *outside)):
            raise ValueError("a click lies beside the photo")
        if not (prompt := inside or deepest_point(present, outside)):
            raise PageError("There is no outline yet. Add a click inside.", "尚无轮廓，请先在内部点击一次。")
        try:
            return _for_page(self._outliner.outline(row, prompt, outside))
        except MirnetError as error:
            raise PageError(
                f"SAM could not be loaded, so clicks change nothing. After Reset, you can still answer.\n\n{error}",
                f"无法加载 SAM，点击不会改变轮廓。按“重置”后仍可作答。\n\n{error}",
            ) from error

    def keep_clicks(self, name: str, clicks: list[Click]) -> None:
        with self.lock:
            self.answers.keep_clicks(clicks, self._row(name), self.answers.manual())

    def save(
        self, name: str, mask: str | None, clicks: list[Click] | None = None, replace: str | None = None
    ) -> dict[str, str]:
        """Save the manual mask that `clicks` made. None says that there is no tongue.

        If the photo has another answer, nothing is saved unless `replace` is its version, which is returned.
        """
        row = self._row(name)
        photo = self._pack.photo(row)
        pixels = np.zeros(photo.shape[:2], bool) if mask is None else _from_page(mask, photo)
        with self.lock:
            manual = self.answers.manual()
            answer, present = self.answers.answer_with(pixels, row, manual), self.answers.present(row, manual)
            version, unsaved = self.answers.version(row, manual), self.answers.unsaved_clicks(manual).get(row)
            earlier, problem = self._mask(row, photo, manual)
            differs = bool(problem) or not np.array_equal(earlier, pixels)
            if present and differs and replace != version:
                return {"earlier": present.file, "version": version}
            is_new = not present or differs or row in self.answers.outdated
            if is_new:
                self.answers.put(answer, row, manual, "replaced")
            if clicks and clicks == unsaved:
                self.answers.keep_clicks([], row, manual)
            return {"saved": self.answers.version(row, self.answers.manual())} if is_new else {}

    def withdraw(self, name: str, version: str) -> None:
        """Restore what the photo had before its present answer."""
        with self.lock:
            row, manual = self._as_seen(name, version)
            replaced = self.answers.piles(row, manual)["replaced"]
            self.answers.put(replaced[-1] if replaced else None, row, manual, "withdrawn")

    def bring_back(self, name: str, version: str) -> None:
        """Restore the answer that was last withdrawn."""
        with self.lock:
            row, manual = self._as_seen(name, version)
            if withdrawn := self.answers.piles(row, manual)["withdrawn"]:
                self.answers.put(withdrawn[-1], row, manual, "replaced")

    def _as_seen(self, name: str, version: str) -> tuple[int, ManualMasks]:
        row, manual = self._row(name), self.answers.manual()
        if version != self.answers.version(row, manual):
            raise PageError(
                "Nothing was changed, since another tab or program has changed this photo's answer. Check it first.",
                "未作更改：这张照片的结果已在其他标签页或程序中改变，请先核对。",
            )
        return row, manual

    def _mask(self, row: int, photo: Photo, manual: ManualMasks) -> tuple[Mask, tuple[str, str] | None]:
        """The manual mask or else the pipeline's, and why a manual one cannot be read."""
        try:
            mask, problem = manual.mask(row, photo), None
        except MirnetError as error:
            mask, problem = None, in_both_languages(error)
        if mask is None:
            mask = self._proposals[row].mask()
        return np.zeros(photo.shape[:2], bool) if mask is None else mask, problem

    def _row(self, name: str) -> int:
        if name not in self.answers.rows:
            raise PageError(f"This study has no photo {name}. Reload the page.", f"找不到照片 {name}，请刷新页面。")
        return self.answers.rows[name]


def _for_page(mask: Mask) -> dict[str, str]:
    """An SVG path to draw, and the mask itself. The page sends that back, so what is saved is what was seen."""
    lines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    path = "".join(f"M{' '.join(map(str, line.ravel()))}Z" for line in lines)
    return {"path": path, "mask": b64encode(encode_mask(mask)).decode()}


def _from_page(text: str, photo: Photo) -> Mask:
    mask = decode_mask(b64decode(text, validate=True))
    if mask.shape != photo.shape[:2]:
        raise ValueError("the mask is not of the photo's size")
    return mask
