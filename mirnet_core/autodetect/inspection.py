"""All that `mirnet check` says of one folder."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mirnet_core.autodetect.draft import Draft
from mirnet_core.autodetect.survey import GUESS
from mirnet_core.datasets.accounting import NotRead, not_read, summarise_not_read
from mirnet_core.datasets.audit import duplicate_problems, label_problems, leak_problems
from mirnet_core.datasets.catalogue import Catalogue, Problem, summarise
from mirnet_core.datasets.cells import subject_key
from mirnet_core.datasets.duplicates import Pairs, connected, duplicate_pairs, subject_pairs
from mirnet_core.datasets.holdout import hold_out
from mirnet_core.datasets.settings import suited_to
from mirnet_core.datasets.source import Listing, read_listed
from mirnet_core.errors import MirnetError
from mirnet_core.labels.table import NO, UNKNOWN, YES

SIDES = ("train", "validation", "test")


@dataclass(frozen=True)
class Inspection:
    """A folder's counts and problems, as text or JSON."""

    understood: str = ""
    photos: int = 0  # readable
    masks: int = 0  # usable
    counts: dict[str, tuple[int, int, int]] = field(default_factory=dict)  # each label's yes, no and unknown
    problems: list[Problem] = field(default_factory=list)
    subjects: int = 0  # that the source names
    splits: dict[str, int] = field(default_factory=lambda: dict.fromkeys(SIDES, 0))  # photos, in its own split
    folds: dict[str, int] = field(default_factory=dict)
    mask_share: float | None = None  # the mean share of a photo that its mask covers
    not_read: list[NotRead] = field(default_factory=list)
    catalogue: Catalogue | None = None

    @property
    def usable(self) -> bool:
        return not any(problem.fatal for problem in self.problems)

    def as_json(self) -> dict[str, Any]:
        return {
            "format": 1,
            "usable": self.usable,
            "photos": self.photos,
            "masks": self.masks,
            "duplicates": sum(problem.kind in ("duplicate", "near_duplicate") for problem in self.problems),
            "subjects": self.subjects,
            "splits": self.splits,
            "folds": self.folds,
            "mask_share": self.mask_share,
            "labels": {label: yes for label, (yes, _, _) in self.counts.items()},
            "unknown": {label: unknown for label, (_, _, unknown) in self.counts.items()},
            "understood": self.understood.splitlines(),
            "not_read": list(map(str, self.not_read)),
            "problems": [
                f"{title}: {problem.message}" for title, problems in self._by_weight() for problem in problems
            ],
        }

    def as_text(self, agreement: str = "") -> str:
        counts = [f"{yes:>8,} {no:>8,} {unknown:>8,}  {label}" for label, (yes, no, unknown) in self.counts.items()]
        problems = [
            f"{title}: {line}"
            for title, found in self._by_weight()
            for line in summarise((problem for problem in found if problem.kind != GUESS), shown=20)
        ]
        verdict = "The dataset is usable." if self.usable else "The dataset is not usable until the errors are fixed."
        parts = [
            [self.understood, *self._totals()],
            guesses_and_omissions(self.problems, self.not_read),
            [f"{'yes':>8} {'no':>8} {'unknown':>8}", *counts] if counts else [],
            agreement.splitlines(),
            problems,
            [f"{self.photos:,} photos, {self.masks:,} masks, {len(counts):,} labels. {verdict}"],
        ]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _totals(self) -> list[str]:
        unnamed = "not named, so each photo is taken as another person"
        lines = {
            "Subjects": f"{self.subjects:,}" if self.subjects else unnamed,
            "Your split": ", ".join(f"{count:,} {side}" for side, count in self.splits.items() if count),
            "Your folds": ", ".join(f"{count:,} in fold {fold}" for fold, count in self.folds.items()),
            "A mask covers": "" if self.mask_share is None else f"{self.mask_share:.1%} of its photo, on average",
        }
        return [f"{title}: {text}" for title, text in lines.items() if text]

    def _by_weight(self) -> list[tuple[str, list[Problem]]]:
        return [
            (title, [problem for problem in self.problems if problem.fatal == fatal])
            for title, fatal in (("Error", True), ("Warning", False))
        ]


def inspect(folder: Path, draft: Draft, trains_alone: bool = False) -> Inspection:
    """Read every file as `ingest` would, and audit the whole as `holdout` would.

    If it `trains_alone`, with no other source beside it, it must be enough for both testing and training.
    """
    listing = Listing(folder, draft.layout, draft.schema)
    catalogue = read_listed(listing)
    records, labels = catalogue.records, catalogue.labels
    problems = [*draft.problems, *catalogue.problems]
    if len(records):
        copies = duplicate_pairs(records["digest"].tolist(), catalogue.signatures)
        by_row = [*duplicate_problems(records, labels, copies), *leak_problems(records, copies)]
        problems += [*(problem for _, problem in by_row), *label_problems(labels)]
        problems += _split_problems(catalogue, copies) if trains_alone else []
    yes, no, unknown = ((labels.values == value).sum(0).tolist() for value in (YES, NO, UNKNOWN))
    counts = dict(zip(labels.ids, zip(yes, no, unknown, strict=True), strict=True))
    splits = {side: int((records["split"] == side).sum()) for side in SIDES}
    if splits["test"] == len(records) > 0 and not trains_alone:
        problems.append(Problem("only_test", "Your split makes every photo a test photo, so none of them can train."))
    unread = not_read(listing, draft.reasons, catalogue)
    problems += [Problem("unreadable_folder", str(each)) for each in unread if each.lost]
    shares = records["mask_share"].dropna()
    return Inspection(
        draft.summary,
        len(records),
        len(shares),
        counts,
        problems,
        subjects=len(set(map(subject_key, records["subject"])) - {""}),
        splits=splits,
        folds={str(fold): len(rows) for fold, rows in records.groupby("fold").indices.items() if fold},
        mask_share=float(np.mean(shares)) if len(shares) else None,
        not_read=unread,
        catalogue=catalogue,
    )


def _split_problems(catalogue: Catalogue, copies: Pairs) -> list[Problem]:
    records, labelled = catalogue.records, (catalogue.labels.values != UNKNOWN).any(1)
    subjects = connected(len(records), subject_pairs(records))
    try:
        settings = suited_to(len(set(subjects[labelled])) or len(records))[0]
        fit = hold_out(records, copies, settings, labelled).fit
    except MirnetError as error:
        return [Problem("nothing_to_fit", f"{error} A study can still test on them, with --role external.", True)]
    if labelled.any() and len(set(subjects[labelled & fit])) < 2:
        message = "Under two labelled subjects are left beside the test set, so `dvc repro` will stop. Add subjects."
        return [Problem("too_few_subjects", message)]
    return []


def guesses_and_omissions(problems: Iterable[Problem], unread: list[NotRead]) -> list[str]:
    """Every guess, and all that is not read, as each command that reads a folder prints them."""
    return [*(f"Guess: {each.message}" for each in problems if each.kind == GUESS), *summarise_not_read(unread)]
