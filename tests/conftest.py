import gc
import os
import socket
import sys
from contextlib import ExitStack, contextmanager

# Tests run side by side, so each keeps to one core. None may download anything.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", HF_HUB_OFFLINE="1", DVC_NO_ANALYTICS="1")

gc.set_threshold(100_000)  # by default, importing the libraries spends much of its time collecting

import pytest
from filelock import FileLock

from tests import shapes

shapes.install()

if sys.platform == "linux":
    from tests.forking import fork_server
else:  # Windows cannot fork, and macOS not safely, so there each command starts a process of its own
    fork_server = contextmanager(lambda check_shapes=False: iter([None]))
from tests.studies import Study, build_tiny_study


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # xdist's workers share the server of the process that starts them
        stack = ExitStack()
        stack.enter_context(fork_server())
        config.add_cleanup(stack.close)


def pytest_collection_modifyitems(items):
    """Longest first, so that no worker idles at the end. Meanwhile the other workers need not wait for `finished`."""
    items.sort(key=lambda item: (not item.get_closest_marker("long"), "finished" not in item.fixturenames))


@pytest.fixture(scope="session")
def finished(tmp_path_factory, worker_id):
    """A tiny study after `dvc repro`, built once for all workers. Read it, or change a copy."""
    shared = tmp_path_factory.getbasetemp() if worker_id == "master" else tmp_path_factory.getbasetemp().parent
    with FileLock(shared / "finished.lock"):
        if not (shared / "finished").exists():
            # A server of its own hashes strings differently, so a rerun shows if a result rests on a set's order.
            with fork_server(check_shapes=True):
                build_tiny_study(shared / "finished")
    study = Study(shared / "finished/study")
    assert (study.root / "metrics/report.html").exists(), "the tiny study failed to build: see the first error"
    return study


@pytest.fixture
def study(finished, tmp_path):
    return finished.copy(tmp_path / "study")


@pytest.fixture
def float32(monkeypatch):
    """For comparisons finer than bf16, on processors that have it."""
    monkeypatch.setenv("MIRNET_PRECISION", "float32")


@pytest.fixture
def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
