"""How a source's photos and labels differ from one version of its folder to the next."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

from mirnet_core.datasets.source import Listing
from mirnet_core.errors import first_few
from mirnet_core.files import checksum


@dataclass(frozen=True)
class Changes:
    """The names of the photos that changed. One that moved, as to another class's folder, is known by its bytes."""

    counts: tuple[int, int]  # before and after
    added: list[str]
    removed: list[str]
    replaced: list[str]  # by another picture of the same name
    relabelled: list[str]  # each with its labels that differ

    @classmethod
    def between(cls, before: Listing, after: Listing) -> Self:
        old, new = (
            [(file.name, checksum(file.path) if file.path.is_file() else "") for file in listing.files]
            for listing in (before, after)
        )
        partners: dict[int, int] = {}  # the earlier row of each later one
        for part in (slice(0, 2), slice(1, 2), slice(0, 1)):  # name and bytes, then bytes alone, then name alone
            waiting, taken = defaultdict(list), set(partners.values())
            for row in (row for row in range(len(old)) if row not in taken):
                waiting[old[row][part]].append(row)
            for row, photo in enumerate(new):
                if row not in partners and waiting[photo[part]]:
                    partners[row] = waiting[photo[part]].pop()
        relabelled, kept = [], set(partners.values())
        if "unlabelled" not in (before.role, after.role):
            for row, earlier in sorted(partners.items()):
                (differing,) = (before.annotations.truth[earlier] != after.annotations.truth[row]).nonzero()
                if labels := [after.schema.ids[label] for label in differing]:
                    relabelled.append(f"{new[row][0]} ({first_few(labels)})")
        return cls(
            (len(old), len(new)),
            [name for row, (name, _) in enumerate(new) if row not in partners and new[row][1]],
            [name for row, (name, _) in enumerate(old) if row not in kept],
            [new[row][0] for row, earlier in sorted(partners.items()) if new[row][1] != old[earlier][1]],
            relabelled,
        )

    def as_text(self, source: str) -> str:
        kinds = {"added": self.added, "removed": self.removed, "relabelled": self.relabelled}
        kinds |= {"replaced by another picture": self.replaced} if self.replaced else {}
        counts = ", ".join(f"{len(names):,} {kind}" for kind, names in kinds.items())
        lines = [f"  {kind.capitalize()}: {first_few(names, 5)}" for kind, names in kinds.items() if names]
        return "\n".join([f"{source} goes from {self.counts[0]:,} to {self.counts[1]:,} photos: {counts}.", *lines])
