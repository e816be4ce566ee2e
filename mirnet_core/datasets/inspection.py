"""All that `mirnet check` says of one folder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mirnet_core.datasets.audit import duplicate_problems, label_problems, leak_problems
from mirnet_core.datasets.autodetect.draft import Draft
from mirnet_core.datasets.catalogue import Problem, summarise
from mirnet_core.datasets.duplicates import duplicate_pairs
from mirnet_core.datasets.source import read_source
from mirnet_core.labels.table import NO, UNKNOWN, YES


@dataclass(frozen=True)
class Inspection:
    """A folder's counts and problems, as text or JSON."""

    understood: str = ""
    photos: int = 0  # readable
    masks: int = 0  # usable
    counts: dict[str, tuple[int, int, int]] = field(default_factory=dict)  # each label's yes, no and unknown
    problems: list[Problem] = field(default_factory=list)

    @property
    def usable(self) -> bool:
        return not any(problem.fatal for problem in self.problems)

    def as_json(self) -> dict[str, Any]:
        return {
            "format": 1,
            "usable": self.usable,
            "photos": self.photos,
            "masks": self.masks,
            "labels": {label: yes for label, (yes, _, _) in self.counts.items()},
            "unknown": {label: unknown for label, (_, _, unknown) in self.counts.items()},
            "problems": [
                f"{title}: {problem.message}" for title, problems in self._by_weight() for problem in problems
            ],
        }

    def as_text(self) -> str:
        counts = [f"{yes:>8,} {no:>8,} {unknown:>8,}  {label}" for label, (yes, no, unknown) in self.counts.items()]
        problems = [f"{title}: {line}" for title, found in self._by_weight() for line in summarise(found, shown=20)]
        verdict = "The dataset is usable." if self.usable else "The dataset is not usable until the errors are fixed."
        parts = [
            [self.understood],
            [f"{'yes':>8} {'no':>8} {'unknown':>8}", *counts] if counts else [],
            problems,
            [f"{self.photos:,} photos, {self.masks:,} masks, {len(counts):,} labels. {verdict}"],
        ]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _by_weight(self) -> list[tuple[str, list[Problem]]]:
        return [
            (title, [problem for problem in self.problems if problem.fatal == fatal])
            for title, fatal in (("Error", True), ("Warning", False))
        ]


def inspect(folder: Path, draft: Draft) -> Inspection:
    """Read every file as `ingest` would, and audit the whole as `holdout` would."""
    catalogue = read_source(folder, draft.layout, draft.schema)
    records, labels = catalogue.records, catalogue.labels
    problems = [*draft.problems, *catalogue.problems]
    if len(records):
        copies = duplicate_pairs(records["digest"].tolist(), catalogue.signatures)
        by_row = [*duplicate_problems(records, labels, copies), *leak_problems(records, copies)]
        problems += [*(problem for _, problem in by_row), *label_problems(labels)]
    yes, no, unknown = ((labels.values == value).sum(0).tolist() for value in (YES, NO, UNKNOWN))
    counts = dict(zip(labels.ids, zip(yes, no, unknown, strict=True), strict=True))
    return Inspection(draft.summary, len(records), int((records["mask"] != "").sum()), counts, problems)
