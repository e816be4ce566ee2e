"""The server that both pages use. It answers this machine alone, and they load nothing from any other."""

import errno
import json
import socket
import time
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from threading import Thread

import cv2
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from mirnet_core.errors import MirnetError, is_full_disk
from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.io import find_files
from mirnet_core.imaging.sheets import as_jpeg

HOST = "127.0.0.1"
STATIC = Path(__file__).parent / "static"
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css"}  # Windows' registry may name others, which browsers refuse
MAX_UPLOAD_MB = 30
PATIENCE = 3  # seconds for the requests that are under way when the server is stopped
HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]


class PageError(MirnetError):
    """A problem that a page shows, with its message in English and in Chinese."""

    def __init__(self, english: str, chinese: str) -> None:
        super().__init__(english)
        self.chinese = chinese


@contextmanager
def serving(page: str, actions: Sequence[Callable[..., object]], port: int) -> Iterator[int]:
    """Serve the HTML of `page` in the background, and yield its port.

    The page calls an action by a POST to its name, with the arguments as JSON. No GET changes or shows anything of
    the user's, so another site can neither write a mask nor embed a photo.
    """
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be opened ({error.strerror})"
        raise MirnetError(f"Port {port} {reason}. Give another with --port.") from error
    routes = [Route("/", HTMLResponse(page))]
    for file in find_files(STATIC, MEDIA_TYPES):
        routes.append(Route(f"/{file.name}", Response(file.read_bytes(), media_type=MEDIA_TYPES[file.suffix])))
    for action in actions:
        routes.append(Route(f"/{action.__name__}", partial(_answer, action), methods=["POST"]))
    own_names_only = Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    largest = (MAX_UPLOAD_MB + 1) * 2**20 * 4 // 3  # a file travels as base64
    app = Starlette(routes=routes, middleware=[own_names_only], max_body_size=largest)
    server = uvicorn.Server(uvicorn.Config(app, headers=HEADERS, log_level="error"))
    thread = Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield listener.getsockname()[1]
    finally:
        server.should_exit = True
        thread.join(PATIENCE)


async def _answer(action: Callable[..., object], request: Request) -> Response:
    if request.headers.get("Origin") != f"http://{request.headers['Host']}":
        return _json(["Only MIRNet's own page may ask this.", "只接受 MIRNet 页面的请求。"], HTTPStatus.FORBIDDEN)
    try:
        return _json(await run_in_threadpool(action, **await request.json()))
    except (MirnetError, OSError) as error:
        return _json(in_both_languages(error), HTTPStatus.CONFLICT)
    except (TypeError, ValueError, cv2.error, ClientDisconnect) as error:
        return _json([f"The request is not understood: {error}.", f"无法理解该请求：{error}"], HTTPStatus.BAD_REQUEST)


def _json(content: object, status: HTTPStatus = HTTPStatus.OK) -> Response:
    # Starlette's JSONResponse fails on a file name that is not UTF-8.
    return Response(json.dumps(content), status, media_type="application/json")


def in_both_languages(error: Exception) -> tuple[str, str]:
    if isinstance(error, PageError):
        return str(error), error.chinese
    if is_full_disk(error):
        return "The disk is full. Free some space, and try again.", "磁盘已满。请释放空间后重试。"
    return str(error), f"操作未完成。详情（英文）：{error}"


def wait_for_ctrl_c(port: int) -> None:
    with suppress(KeyboardInterrupt):
        print(f"Open http://{HOST}:{port} in a browser. Ctrl+C stops the page.", flush=True)
        while True:
            time.sleep(1)  # on Windows, Ctrl+C cannot end a wait for a lock or an event


def data_uri(picture: Photo) -> str:
    return f"data:image/jpeg;base64,{b64encode(as_jpeg(picture)).decode()}"
