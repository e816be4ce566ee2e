"""What is wrong with a dataset, gathered so that the user sees it all in one pass."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from mirnet_core.errors import MirnetError


@dataclass(frozen=True)
class Problem:
    kind: str
    message: str
    fatal: bool = False  # the source cannot be used until this is fixed


def summarise(problems: Iterable[Problem], shown: int) -> list[str]:
    """The first few messages of each kind, and how many more there are."""
    by_kind = defaultdict(list)
    for problem in problems:
        by_kind[problem.kind].append(problem.message)
    lines = []
    for kind, messages in by_kind.items():
        lines += messages[:shown]
        if len(messages) > shown:
            lines.append(f"... and {len(messages) - shown:,} more of this kind ({kind.replace('_', ' ')}).")
    return lines


def refuse_fatal(problems: Iterable[Problem]) -> None:
    if lines := summarise((problem for problem in problems if problem.fatal), shown=20):
        raise MirnetError("\n".join(lines))
