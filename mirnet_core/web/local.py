"""What both pages share: they answer this machine alone, and their pictures are part of their text."""

import time
from base64 import b64encode
from contextlib import suppress

from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response

from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.sheets import as_jpeg

HOST = "127.0.0.1"


def guards(headers: dict[str, str]) -> list[Middleware]:
    """Middleware that adds `headers` to each response, and refuses a site whose name has been pointed at 127.0.0.1."""

    async def add_headers(request: Request, call_next: RequestResponseEndpoint) -> Response:
        response = await call_next(request)
        response.headers.update(headers)
        return response

    return [
        Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"]),
        Middleware(BaseHTTPMiddleware, dispatch=add_headers),
    ]


def wait_for_ctrl_c(port: int) -> None:
    with suppress(KeyboardInterrupt):
        print(f"Open http://{HOST}:{port} in a browser. Ctrl+C stops the page.", flush=True)
        while True:
            time.sleep(1)  # on Windows, Ctrl+C cannot end a wait for a lock or an event


def data_uri(picture: Photo) -> str:
    return f"data:image/jpeg;base64,{b64encode(as_jpeg(picture)).decode()}"
