"""Progress and time left, on a terminal or in a log."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], name: str, total: int | None = None, unit: str = "photo") -> Iterator[T]:
    """Yield `items` under a progress bar. A log gets an update every half minute; quick work gets none."""
    interval = 0.2 if sys.stderr.isatty() else 30.0
    yield from tqdm(items, name, total, unit=unit, mininterval=interval, maxinterval=60, delay=2, smoothing=0.05)


def warn(message: str) -> None:
    tqdm.write(f"Warning: {message}", file=sys.stderr)
