"""Which way of computing is quickest on this processor. It is measured once, so that every later run rounds alike."""

import hashlib
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from filelock import FileLock

from mirnet_core.files import write_all

ROUNDS = 3  # of which the first is slow, since it prepares the kernels
CLEAR_GAIN = 1.15  # so that a measurement that has to be made again seldom decides otherwise


def quickest(task: str, ways: Mapping[str, Callable[[], object]]) -> str:
    """The name of the first way, unless another does `task` clearly more quickly."""
    usual = next(iter(ways))
    machine = torch.__version__, dict(torch.cpu.get_capabilities()), torch.get_num_threads()
    digest = hashlib.sha256(repr([task, list(ways), machine]).encode()).hexdigest()[:32]
    try:
        note = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "mirnet" / digest
        if not note.exists():
            note.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(note.with_suffix(".lock")):
                if not note.exists():  # another process may have measured meanwhile
                    write_all({note: _measure(ways).encode()})
        return note.read_text(encoding="utf-8")
    except OSError:  # a choice that cannot be remembered would not be repeated
        return usual


def _measure(ways: Mapping[str, Callable[[], object]]) -> str:
    """By processor time, which other programs hardly change."""
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(ROUNDS):
        for name, way in ways.items():
            start = time.process_time()
            way()
            seconds[name].append(time.process_time() - start)
    least = {name: min(times) for name, times in seconds.items()}
    least[next(iter(ways))] /= CLEAR_GAIN
    return min(least, key=least.__getitem__)
