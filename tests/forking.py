"""Stand-ins for `mirnet`, `dvc` and `python -m` that start at once.

A stage of the tiny study works for a moment, after importing libraries for many seconds. So one server imports them,
and each stand-in has it fork a process that takes over the stand-in's arguments, folder, environment and streams.
The server never imports mirnet_core or stages, since a study must run its own copy of them.

A variable that Python or a library reads as it starts, such as PYTHONPATH, keeps the value that the server saw.
A test that changes one, or that sends signals, needs `fork=False`.
"""

import atexit
import gc
import os
import pickle
import runpy
import shlex
import socket
import socketserver
import subprocess
import sys
import sysconfig
import threading
import traceback
import warnings
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

STAND_INS = "MIRNET_TEST_STAND_INS"  # the variable that names their folder
LIBRARIES = """
    accelerate cv2 dulwich.worktree dvc.api dvc.cli.parser dvc.repo.experiments.run dvc.repo.index dvc.repo.plots
    dvc.repo.reproduce jaxtyping jinja2 matplotlib.backends.backend_agg matplotlib.figure networkx openpyxl pandas
    pillow_heif pydantic.main pygit2 scipy.stats segmentation_models_pytorch skimage.color sklearn.linear_model
    sklearn.neural_network sklearn.pipeline timm.optim torchvision.transforms.v2 typer
    celery hydra skimage.util sklearn.cluster sklearn.covariance sklearn.decomposition sklearn.mixture
"""
CLIENT = """
import os, pickle, socket, sys
folder, *command = sys.argv[1:]
if command[0] == "python" and command[1:2] != ["-m"]:
    os.execv(sys.executable, [sys.executable, *command[1:]])
with socket.socket(socket.AF_UNIX) as server:
    server.connect(folder + "/socket")
    socket.send_fds(server, [b"."], [0, 1, 2])
    server.sendall(pickle.dumps((command, os.getcwd(), dict(os.environ))))
    (status,) = server.recv(1) or sys.exit("The forked process died.")
os._exit(status)
"""


@contextmanager
def fork_server(check_shapes=False):
    """Serves this process and those that it starts. It imports nothing until the first command comes."""
    with TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/socket")
        listener.listen()
        for name in ("mirnet", "dvc", "python"):
            client = shlex.join([sys.executable, "-ISc", CLIENT, folder, name])
            Path(folder, name).write_text(f'#!/bin/sh\nexec {client} "$@"\n')
            Path(folder, name).chmod(0o755)
        # Asking CUDA itself whether there is a GPU would make it unusable after a fork.
        environment = os.environ | {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
        command = [sys.executable, __file__, folder, *["--check-shapes"] * check_shapes]
        with subprocess.Popen(command, stdin=listener, stdout=subprocess.DEVNULL, env=environment) as server:
            listener.close()
            try:
                with patch.dict(os.environ, {STAND_INS: folder}):
                    yield
            finally:
                server.terminate()


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    def __init__(self):
        super().__init__(None, Command, bind_and_activate=False)
        self.socket, self.parent = socket.socket(fileno=os.dup(0)), os.getppid()

    def process_request(self, *request):
        if not gc.get_freeze_count():
            import_module("quick_yaml").install(sys.argv[1])
            if "--check-shapes" in sys.argv:
                import_module("shapes").install()
            del sys.path[0]  # tests/, whose folders would pass for packages
            with warnings.catch_warnings(action="ignore"):
                for library in LIBRARIES.split():
                    import_module(library)
            assert not {"mirnet_core", "stages"} & set(sys.modules)
            gc.freeze()  # or each child's collections would copy all of the server's memory
        super().process_request(*request)

    def service_actions(self):
        super().service_actions()
        if os.getppid() != self.parent:
            sys.exit()


class Command(socketserver.StreamRequestHandler):
    """Runs in the forked process."""

    def handle(self):
        for number, stream in enumerate(socket.recv_fds(self.connection, 1, 3)[1]):
            os.dup2(stream, number)
            os.close(stream)
        command, folder, environment = pickle.load(self.rfile)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        threading.Thread(target=self.end_with_stand_in, daemon=True).start()
        # As in a new process, so that a result that rests on an unseeded generator differs between runs.
        sys.modules["numpy"].random.seed()
        sys.modules["torch"].default_generator.seed()
        atexit._clear()
        status = exit_status(*command)
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        self.wfile.write(bytes([status % 256]))

    def end_with_stand_in(self):
        self.connection.recv(1)
        os._exit(1)


def exit_status(program, *arguments):
    try:
        if program == "python":
            sys.argv = list(arguments[1:])
            sys.path.insert(0, str(Path.cwd()))
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = [str(Path(sysconfig.get_path("scripts"), program)), *arguments]
            runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as error:
        if isinstance(error.code, int | None):
            return error.code or 0
        print(error.code, file=sys.stderr)
        return 1
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    sys.executable = f"{sys.argv[1]}/python"  # so that the commands that `mirnet` starts are forked too
    sys.dont_write_bytecode = False
    gc.set_threshold(100_000)  # DVC and the imports make many objects, and little garbage
    Server().serve_forever()
