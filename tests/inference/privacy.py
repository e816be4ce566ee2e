"""Running a command with an empty HOME, under an audit hook that stops it before it can reach another host."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

# A library's compiled code makes calls that Python cannot audit, so onnxruntime is stopped before it is even loaded.
WATCHED = """
import os, signal, sys

def watch(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime") and not os.environ.get("ORT_DISABLE_TELEMETRY"):
        stop("onnxruntime is imported with its telemetry on")
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        if arguments[1][0] != "127.0.0.1" or arguments[1][1] == int(os.environ["PROXY_PORT"]):
            stop(f"a connection to {arguments[1]}")
    if event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0] not in (None, "127.0.0.1", "localhost"):
        stop(f"a look-up of {arguments[0]}")

def stop(reason):
    print("Not private:", reason, flush=True)
    os._exit(3)

sys.addaudithook(watch)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would ignore it
from mirnet_core.cli.main import main
main()
"""
SWITCHES = ("ORT_", "HF_", "XDG_", "MPL", "TORCH", "DVC_", "NO_PROXY", "DO_NOT_TRACK")


@contextmanager
def watched(*arguments, cwd=None, **variables):
    """Yield the running command, which must itself switch off whatever needs it, and must leave HOME empty."""
    with TemporaryDirectory() as home, socket.create_server(("127.0.0.1", 0)) as proxy:
        port = proxy.getsockname()[1]
        environment = {key: value for key, value in os.environ.items() if not key.upper().startswith(SWITCHES)}
        environment |= dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), f"http://127.0.0.1:{port}")
        environment |= {"HOME": home, "USERPROFILE": home, "PROXY_PORT": str(port), **variables}
        environment["PYTHONPATH"] = str(Path(__file__).parents[2])
        command = [sys.executable, "-c", WATCHED, *map(str, arguments)]
        with subprocess.Popen(command, cwd=cwd, env=environment, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process
                output = process.communicate(timeout=600)[0]
            finally:
                process.kill()
        assert process.returncode == 0, output
        process.output = output
        assert [str(path.relative_to(home)) for path in Path(home).rglob("*") if path.is_file()] == []
