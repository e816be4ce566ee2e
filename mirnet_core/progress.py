"""Progress bars, warnings, and work on many photos at once."""

import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")

MOST_THREADS = 8
AHEAD = 64  # results held at once


def progress(items: Iterable[T], name: str, total: int | None = None, unit: str = "photo") -> Iterator[T]:
    """Yield `items` under a progress bar. A log gets an update every half minute; quick work gets none."""
    interval = 0.2 if sys.stderr.isatty() else 30.0
    yield from tqdm(items, name, total, unit=unit, mininterval=interval, maxinterval=60, delay=2, smoothing=0.05)


def warn(message: str) -> None:
    tqdm.write(f"Warning: {message}", file=sys.stderr)


def map_threaded(work: Callable[[int], T], count: int, name: str) -> Iterator[T]:
    """The result for each row, in order, under a progress bar. Pillow and OpenCV release the interpreter's lock."""
    import cv2  # its count heeds a container's limit. Training shows progress too, and needs no OpenCV

    with ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), MOST_THREADS)) as pool:
        batches = (pool.map(work, range(count)[start : start + AHEAD]) for start in range(0, count, AHEAD))
        yield from progress(chain.from_iterable(batches), name, count)
