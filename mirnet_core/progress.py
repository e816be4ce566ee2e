"""Progress bars, warnings, and work on many photos at once."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from tqdm import tqdm

S = TypeVar("S")
T = TypeVar("T")

MOST_THREADS = 8
AHEAD = 32  # results held at once


def progress(items: Iterable[T], name: str, total: int | None = None, unit: str = "photo") -> Iterator[T]:
    """Yield `items` under a progress bar. A log gets an update every half minute; quick work gets none."""
    interval = 0.2 if sys.stderr.isatty() else 30.0
    yield from tqdm(items, name, total, unit=unit, mininterval=interval, maxinterval=60, delay=2, smoothing=0.05)


def warn(message: str) -> None:
    tqdm.write(f"Warning: {message}", file=sys.stderr)


def map_threaded(work: Callable[[int], T], count: int, name: str) -> Iterator[T]:
    """The result for each row, in order, under a progress bar."""
    return progress(in_threads(work, range(count)), name, count)


def in_threads(work: Callable[[S], T], items: Iterable[S]) -> Iterator[T]:
    """The result for each item, in order, from a worker on each core. Pillow, OpenCV and torch release the GIL."""
    import cv2  # its count heeds a container's limit. Training shows progress too, and needs no OpenCV

    with ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), MOST_THREADS), initializer=_keep_to_one_core) as pool:
        started: deque[Future[T]] = deque()
        try:
            for item in items:
                started.append(pool.submit(work, item))
                if len(started) >= AHEAD:
                    yield started.popleft().result()
            while started:
                yield started.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def _keep_to_one_core() -> None:
    """Keep torch to one core in this thread alone. Cores that share an operation all wait for the slowest."""
    if torch := sys.modules.get("torch"):
        torch.get_num_threads()  # on its first use in a thread, torch sets the count again
        _openmp().limit(limits=1)


@cache
def _openmp() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")
