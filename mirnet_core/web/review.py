"""The server of `mirnet review`: a page on this machine alone, where clicks correct masks through SAM."""

import errno
import json
import socket
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from mirnet_core.datasets.mask_files import BadMask
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.errors import MirnetError
from mirnet_core.files import replacing, write_all
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.io import decode_mask, encode_mask
from mirnet_core.segmentation.manual import MANUAL_MASKS, ManualMasks, Ties
from mirnet_core.segmentation.settings import AutomaskSettings
from mirnet_core.web.local import HOST, data_uri, guards
from mirnet_core.web.proposals import Proposal, read_proposals

if TYPE_CHECKING:
    from mirnet_core.segmentation.foundation import Embedding, Point, Sam

MAX_REQUEST_BYTES = 4_000_000
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data:; connect-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
EMBEDDINGS_KEPT = 4


def open_review(root: Path, sam: str) -> "Review":
    """The review of the study at `root`. `sam` is a folder, or a name on Hugging Face."""
    pack, proposals = read_proposals(root)
    return Review(pack, proposals, root / MANUAL_MASKS, partial(_load_sam, sam))


def find_sam(root: Path, name: str) -> tuple[str, str]:
    """The study's folder of this name or else the name itself, and a sentence that says what will be downloaded."""
    if folder := next(filter(Path.is_dir, (root / name, root / "data/imported" / name)), None):
        return str(folder), f"Your first click loads SAM from {folder}. Nothing is downloaded."
    size = " (160 MB)" if name == AutomaskSettings().sam else ""
    return name, (
        f"Your first click downloads {name}{size} from huggingface.co, unless this computer has it already. "
        "No photo leaves this computer."
    )


def _load_sam(name: str) -> "Sam":
    from mirnet_core.segmentation.foundation import Sam  # imports torch

    return Sam(name)


class Outliner:
    """SAM, loaded at the first click, with the embeddings of the last few photos."""

    def __init__(self, pack: PhotoPack, load: Callable[[], "Sam"]) -> None:
        self._pack, self._load = pack, load
        self._embeddings: dict[int, Embedding] = {}
        self._wanted: Sequence[int] = ()
        self.sam: Sam | None = None
        self._lock = Lock()

    def outline(self, row: int, inside: Sequence["Point"], outside: Sequence["Point"]) -> Mask:
        if (embedding := self._embeddings.get(row)) is None:  # else a prefetch is not waited for
            with self._lock:
                embedding = self._embed(row)
            self.prefetch(self._wanted)
        assert self.sam
        return self.sam.outline(embedding, inside, outside).mask

    def prefetch(self, rows: Sequence[int]) -> None:
        """Embed these rows in the background, in place of any that were asked for earlier, once SAM is loaded."""
        self._wanted = rows
        if self.sam:
            Thread(target=self._embed_wanted, args=[rows], daemon=True).start()

    def _embed_wanted(self, rows: Sequence[int]) -> None:
        for row in rows:
            with self._lock:
                if row in self._wanted:
                    self._embed(row)

    def _embed(self, row: int) -> "Embedding":
        self.sam = self.sam or self._load()
        if row not in self._embeddings:
            self._embeddings[row] = self.sam.embed(self._pack.photo(row))
            if len(self._embeddings) > EMBEDDINGS_KEPT:
                del self._embeddings[next(old for old in self._embeddings if old not in self._wanted)]
        return self._embeddings[row]


class Review:
    """What the page can ask for. It names a photo as `SOURCE/NAME`, and holds the clicks and the outline itself.

    `proposals` has every row of the pack, in the order of review. `folder` is a study's data/manual_masks.
    """

    def __init__(
        self, pack: PhotoPack, proposals: Mapping[int, Proposal], folder: Path, load_sam: Callable[[], "Sam"]
    ) -> None:
        self._pack, self._proposals, self._folder = pack, proposals, folder
        self._names = [f"{entry.source}/{entry.name}" for entry in pack.entries]
        self._rows = {name: row for row, name in enumerate(self._names)}
        self._outliner = Outliner(pack, load_sam)
        self._ties = Ties(folder.parents[1])
        self._outdated = set(self._ties.outdated(pack, self._manual()))
        self.saved: dict[Path, bytes] = {}
        self.saving = Lock()

    def queue(self) -> list[dict[str, Any]]:
        """Every photo: first those that have changed under their manual mask, and the corrected ones last."""
        corrected = self._manual().files.keys() - self._outdated
        rows = sorted(self._proposals, key=lambda row: (row not in self._outdated, row in corrected))
        return [{"name": self._names[row], "corrected": row in corrected} for row in rows]

    def show(self, name: str, upcoming: str | None = None) -> dict[str, Any]:
        """A photo with its present mask. `upcoming` is the photo that will probably be shown next."""
        row, manual = self._row(name), self._manual()
        photo, proposal = self._pack.photo(row), self._proposals[row]
        self._outliner.prefetch([row, self._row(upcoming)] if upcoming else [row])
        try:
            mask, problem = manual.mask(row, photo), ""
        except MirnetError as error:
            mask, problem = None, str(error)
        if mask is None:
            mask = proposal.mask()
        else:
            proposal = Proposal("outdated" if row in self._outdated else "corrected", proposal.mask)
        return {
            "picture": data_uri(photo),
            "outline": _for_page(np.zeros(photo.shape[:2], bool) if mask is None else mask),
            "origin": proposal.origin,
            "certainty": proposal.certainty,
            "synthetic": self._pack.entries[row].synthetic,
            "problem": problem,
            "samIsLoaded": self._outliner.sam is not None,
        }

    def outline(self, name: str, mask: str, inside: list[list[int]], outside: list[list[int]]) -> dict[str, str]:
        """SAM's answer to clicks on pixels, each an x and a y. Until one is inside, `mask` says where the tongue is."""
        row = self._row(name)
        present = _from_page(mask, self._pack.photo(row))
        height, width = present.shape
        if not all(0 <= x < width and 0 <= y < height for x, y in (*inside, *outside)):
            raise ValueError("a click lies beside the photo")
        wanted, unwanted = ([(int(x), int(y)) for x, y in points] for points in (inside, outside))
        if not (prompt := wanted or _seeds(present, unwanted)):
            raise MirnetError("There is no outline yet. Click on the tongue first. 尚无轮廓，请先点击舌体。")
        try:
            return _for_page(self._outliner.outline(row, prompt, unwanted))
        except MirnetError as error:
            raise MirnetError(
                "SAM could not be loaded, so clicks change nothing. You can still accept an outline, or say that there "
                f"is no tongue. 无法加载 SAM，点击无效；仍可接受轮廓或标记无舌体。\n\n{error}"
            ) from error

    def save(self, name: str, mask: str | None, replace: str | None = None) -> dict[str, str]:
        """Save a manual mask; `None` says that there is no tongue.

        A file that this review did not write stays, and is returned as `earlier`, unless `replace` names it.
        """
        row = self._row(name)
        photo = self._pack.photo(row)
        content = encode_mask(np.zeros(photo.shape[:2], bool) if mask is None else _from_page(mask, photo))
        with self.saving:
            manual = self._manual()
            file, earlier = f"{manual.name_for(row)}.png", manual.files.get(row)
            self._check_readable(file, content, row, photo)
            if earlier and self.saved.get(earlier) != earlier.read_bytes():
                shown = earlier.relative_to(self._folder).as_posix()
                if replace != shown:
                    return {"earlier": shown}
            path = self._folder / file
            self._ties.tie(manual.name_for(row), content, photo)
            with replacing(path) as unfinished:
                unfinished.write_bytes(content)
                if earlier and earlier != path:  # first, since two masks of one photo would stop the pipeline
                    earlier.unlink()
            self.saved[path] = content
            self._outdated.discard(row)
        return {"saved": file}

    def _check_readable(self, file: str, content: bytes, row: int, photo: Photo) -> None:
        """Read the mask as the pipeline will, so that nothing is saved that would stop it."""
        with TemporaryDirectory() as trial:
            write_all({Path(trial, file): content})
            try:
                ManualMasks(Path(trial), self._pack.entries).mask(row, photo)
            except BadMask as error:
                raise MirnetError(
                    "Not saved: this outline takes in the photo's corners, so it would be read as the background. "
                    "Click on the tongue. 未保存：轮廓包含照片的角落，会被当作背景。请点击舌体。"
                ) from error
            except MirnetError as error:
                raise MirnetError(
                    f"Not saved: {file} would fit several photos. Rename one of them in its source. "
                    "未保存：多张照片同名，请重命名其中一张。"
                ) from error

    def _manual(self) -> ManualMasks:
        """The manual masks, read afresh since another program may save a mask while the page is open."""
        return ManualMasks(self._folder, self._pack.entries)

    def _row(self, name: str) -> int:
        if name not in self._rows:
            raise MirnetError(f"No fit photo is called {name}. Reload the page. 找不到该照片，请刷新页面。")
        return self._rows[name]


def _seeds(mask: Mask, outside: Sequence["Point"]) -> list["Point"]:
    """The point of the mask that lies farthest from its edge and from the clicks, if it has one."""
    room = np.pad(mask, 1).astype(np.uint8)
    for x, y in outside:
        room[int(y) + 1, int(x) + 1] = 0
    _, depth, _, (x, y) = cv2.minMaxLoc(cv2.distanceTransform(room, cv2.DIST_L2, 5))
    return [(x - 1, y - 1)] if depth else []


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


@contextmanager
def serving(review: Review, port: int) -> Iterator[int]:
    """Serve the page in the background, and yield its port."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be opened ({error.strerror})"
        raise MirnetError(f"Port {port} {reason}. Give another with --port.") from error
    # Only the page itself is a GET, so another site can neither write a mask nor embed a photo.
    routes = [Route("/", lambda _: FileResponse(Path(__file__).with_suffix(".html")))]
    for action in (review.queue, review.show, review.outline, review.save):
        answer = partial(_answer, action)
        routes.append(Route(f"/{action.__name__}", answer, methods=["POST"], max_body_size=MAX_REQUEST_BYTES))
    app = Starlette(routes=routes, middleware=guards(HEADERS))
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    Thread(target=server.run, args=[[listener]], daemon=True).start()
    try:
        yield listener.getsockname()[1]
    finally:
        server.should_exit = True


async def _answer(action: Callable[..., object], request: Request) -> Response:
    if request.headers.get("Origin") != f"http://{request.headers['Host']}":
        return PlainTextResponse("Only the review's own page may ask this.", HTTPStatus.FORBIDDEN)
    try:
        answer = await run_in_threadpool(action, **await request.json())
    except (MirnetError, OSError) as error:
        return PlainTextResponse(str(error).encode(errors="replace"), HTTPStatus.CONFLICT)
    except (TypeError, ValueError, cv2.error) as error:
        return PlainTextResponse(f"The request is not understood: {error}.", HTTPStatus.BAD_REQUEST)
    return Response(json.dumps(answer), media_type="application/json")  # JSONResponse fails on a name that is not UTF-8
