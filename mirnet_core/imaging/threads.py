"""Work on many photos at once. Pillow and OpenCV release the interpreter's lock, so threads are enough."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

import cv2

from mirnet_core.progress import progress

T = TypeVar("T")

MOST_THREADS = 8
AHEAD = 64  # results held at once


def map_threaded(work: Callable[[int], T], count: int, name: str) -> Iterator[T]:
    """The result for each row, in order, under a progress bar."""
    with ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), MOST_THREADS)) as pool:
        batches = (pool.map(work, range(count)[start : start + AHEAD]) for start in range(0, count, AHEAD))
        yield from progress(chain.from_iterable(batches), name, count)
