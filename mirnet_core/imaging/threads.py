"""Work on many photos at once. Pillow and OpenCV release the interpreter's lock, so threads are enough."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2

from mirnet_core.progress import progress

T = TypeVar("T")

MOST_THREADS = 8


def map_threaded(work: Callable[[int], T], count: int, name: str) -> list[T]:
    """The result for each row, in order, under a progress bar."""
    with ThreadPoolExecutor(min(cv2.getNumberOfCPUs(), MOST_THREADS)) as pool:
        return list(progress(pool.map(work, range(count)), name, count))
