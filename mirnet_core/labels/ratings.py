"""Several raters' answers about the same photos, and their majority."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Int, Int8, Shaped

from mirnet_core.files import Arrays
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import NO, UNKNOWN, YES, Truth


@dataclass(frozen=True)
class Ratings(Arrays):
    """A rating is one rater's answers about one photo. No rater need have seen every photo."""

    photos: Int[np.ndarray, " rating"]  # rows of the label table beside it
    raters: Shaped[np.ndarray, " rating"]  # their names
    values: Int8[np.ndarray, "rating label"]

    def __len__(self) -> int:
        return len(self.photos)

    def where(self, keep: Bool[np.ndarray, " rating"]) -> Self:
        return type(self)(self.photos[keep], self.raters[keep], self.values[keep])

    def of_photos(self, rows: Int[np.ndarray, " row"]) -> Self:
        """The ratings of these ascending rows, which are numbered from 0 again."""
        kept = self.where(np.isin(self.photos, rows))
        # The names are stored anew, since their width would depend on the ratings that are left out.
        return type(self)(np.searchsorted(rows, kept.photos), np.array(kept.raters.tolist(), str), kept.values)

    def votes(self, photos: int, value: int) -> Int[np.ndarray, "photo label"]:
        """How many raters gave `value`."""
        counts = np.zeros((photos, self.values.shape[1]), np.int64)
        np.add.at(counts, self.photos, self.values == value)
        return counts

    def majority(self, photos: int, schema: Schema) -> Truth:
        """The commonest answer, and unknown for a tie. An exclusive group is one question, with a vote a rater."""
        yes, no = self.votes(photos, YES), self.votes(photos, NO)
        truth = np.select([yes > no, no > yes], [YES, NO], UNKNOWN)
        for key, columns in schema.columns.items():
            if schema.groups[key].exclusive:
                most = yes[:, columns].max(1, keepdims=True)
                leading = yes[:, columns] == most
                chosen = np.where(leading.sum(1, keepdims=True) == 1, leading, UNKNOWN)
                truth[:, columns] = np.where(most > 0, chosen, truth[:, columns])
        return truth.astype(np.int8)

    @classmethod
    def joined(cls, parts: Sequence[Self], sizes: Sequence[int]) -> Self:
        """The ratings of several label tables, with `sizes` rows each, that are put one below the other."""
        starts = np.cumsum([0, *sizes[:-1]])
        return cls(
            np.concatenate([part.photos + start for part, start in zip(parts, starts, strict=True)]),
            np.concatenate([part.raters for part in parts]),
            np.concatenate([part.values for part in parts]),
        )
