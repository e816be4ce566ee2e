"""The server of `mirnet review`: a page on this machine alone, where clicks correct masks through SAM."""

import errno
import json
import os
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from PIL import Image

from mirnet_core.datasets.mask_files import BadMask
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.errors import MirnetError
from mirnet_core.files import replacing
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.io import decode_mask, encode_mask
from mirnet_core.segmentation.manual import ManualMasks

if TYPE_CHECKING:
    from mirnet_core.segmentation.foundation import Embedding, Point, Sam

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 4_000_000
OWN_HOST_ONLY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; "
    "frame-ancestors 'none'"
)
EMBEDDINGS_KEPT = 4


@dataclass(frozen=True)
class Proposal:
    """The mask that the pipeline has for a photo."""

    origin: str  # a key of ORIGINS in review.html
    mask: Callable[[], Mask | None]
    certainty: float | None = None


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

    `proposals` has every row of the pack, in the order of review. `folder` holds the manual masks.
    """

    def __init__(
        self, pack: PhotoPack, proposals: Mapping[int, Proposal], folder: Path, load_sam: Callable[[], "Sam"]
    ) -> None:
        self._pack, self._proposals, self._folder = pack, proposals, folder
        self._names = [f"{entry.source}/{entry.name}" for entry in pack.entries]
        self._rows = {name: row for row, name in enumerate(self._names)}
        self._outliner = Outliner(pack, load_sam)
        self.saved: dict[Path, bytes] = {}
        self.saving = Lock()

    @property
    def sam_is_loaded(self) -> bool:
        return self._outliner.sam is not None

    def queue(self) -> list[dict[str, Any]]:
        """Every photo, the corrected ones last."""
        files = self._manual().files
        rows = sorted(self._proposals, key=files.__contains__)
        return [{"name": self._names[row], "corrected": row in files} for row in rows]

    def show(self, name: str, upcoming: str | None = None) -> dict[str, Any]:
        """A photo with its present mask. `upcoming` is the photo that will probably be shown next."""
        row, manual = self._row(name), self._manual()
        photo, proposal = self._pack.photo(row), self._proposals[row]
        self._outliner.prefetch([row, self._row(upcoming)] if upcoming else [row])
        try:
            mask, problem = manual.mask(row, photo), ""
        except MirnetError as error:
            mask, problem = None, str(error)
        corrected = mask is not None
        if mask is None and (mask := proposal.mask()) is None:
            mask = np.zeros(photo.shape[:2], bool)
        return {
            "picture": _data_uri(photo),
            "outline": _for_page(mask),
            "origin": "corrected" if corrected else proposal.origin,
            "certainty": None if corrected else proposal.certainty,
            "synthetic": self._pack.entries[row].synthetic,
            "problem": problem,
            "samIsLoaded": self.sam_is_loaded,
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
            with replacing(path := self._folder / file) as partial:
                partial.write_bytes(content)
                if earlier and earlier != path:  # first, since two masks of one photo would stop the pipeline
                    earlier.unlink()
            self.saved[path] = content
        return {"saved": file}

    def _check_readable(self, file: str, content: bytes, row: int, photo: Photo) -> None:
        """Read the mask as the pipeline will, so that nothing is saved that would stop it."""
        with TemporaryDirectory() as trial:
            with replacing(Path(trial, file)) as partial:
                partial.write_bytes(content)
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
        """Read afresh, since another program may save a mask while the page is open."""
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


def _data_uri(photo: Photo) -> str:
    Image.fromarray(photo).save(encoded := BytesIO(), "JPEG", quality=92, subsampling=0)
    return f"data:image/jpeg;base64,{b64encode(encoded.getvalue()).decode()}"


# HTTP. Only the page itself is a GET, so another site can neither write a mask nor embed a photo.


class ReviewServer(ThreadingHTTPServer):
    """`serve_forever` wakes twice a second, so Ctrl+C stops it on Windows too."""

    allow_reuse_address = os.name != "nt"  # on Windows, this would share a port that is in use

    def __init__(self, review: Review, port: int) -> None:
        self.actions: dict[str, Callable[..., object]] = {
            f"/{action.__name__}": action for action in (review.queue, review.show, review.outline, review.save)
        }
        try:
            super().__init__((HOST, port), _Handler)
        except OSError as error:
            reason = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be opened ({error.strerror})"
            raise MirnetError(f"Port {port} {reason}. Give another with --port.") from error

    @property
    def address(self) -> str:
        return f"http://{HOST}:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer

    def do_GET(self) -> None:
        if not self._is_own_host():
            self._refuse(HTTPStatus.FORBIDDEN, f"Open {self.server.address}.")
        elif self.path.partition("?")[0] != "/":
            self._refuse(HTTPStatus.NOT_FOUND, f"Open {self.server.address}.")
        else:
            self._send(HTTPStatus.OK, "text/html", Path(__file__).with_suffix(".html").read_bytes())

    def do_POST(self) -> None:
        try:
            if not 0 <= (length := int(self.headers.get("Content-Length", 0))) <= MAX_REQUEST_BYTES:
                raise ValueError("the request is too large")
            body = self.rfile.read(length)
            if not self._is_own_host() or self.headers["Origin"] != f"http://{self.headers['Host']}":
                self._refuse(HTTPStatus.FORBIDDEN, "Only the review's own page may ask this.")
            elif action := self.server.actions.get(self.path):
                self._send(HTTPStatus.OK, "application/json", json.dumps(action(**json.loads(body))).encode())
            else:
                self._refuse(HTTPStatus.NOT_FOUND, f"There is no {self.path}.")
        except (MirnetError, OSError) as error:
            self._refuse(HTTPStatus.CONFLICT, str(error))
        except (TypeError, ValueError, cv2.error) as error:
            self._refuse(HTTPStatus.BAD_REQUEST, f"The request is not understood: {error}.")
        except Exception as error:
            self._refuse(HTTPStatus.INTERNAL_SERVER_ERROR, f"That failed; the terminal has the details. 出错。{error}")
            raise

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged."""

    def _is_own_host(self) -> bool:
        """A site whose name has been pointed at 127.0.0.1 still sends that name. A tunnel may change the port."""
        return self.headers.get("Host", "").partition(":")[0] in (HOST, "localhost")

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, "text/plain", message.encode(errors="replace"))

    def _send(self, status: HTTPStatus, kind: str, content: bytes) -> None:
        with suppress(ConnectionError):  # the page was closed
            self.send_response(status)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Content-Security-Policy", OWN_HOST_ONLY)
            self.send_header("X-Content-Type-Options", "nosniff")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(content)
