"""Which labels a cell gives, by its column's entry in the layout."""

import re

import numpy as np

from mirnet_core.datasets import cells
from mirnet_core.datasets.cells import YES_NO, plain
from mirnet_core.datasets.layout import LabelColumn
from mirnet_core.errors import MirnetError, suggest
from mirnet_core.labels.schema import Group, Schema
from mirnet_core.labels.table import NO, UNKNOWN, YES, Truth

Values = dict[int, int]  # by position in the schema; an unknown label is left out


def spellings(group: Group) -> dict[str, int]:
    """Each way to name a label of the group, with the label's index. A key wins over a display name."""
    labels = list(enumerate(group.labels.items()))
    names = {plain(text): index for index, (_, label) in labels for text in (label.zh, label.name) if text}
    return names | {plain(key): index for index, (key, _) in labels}


def completed(truth: Truth, schema: Schema) -> Truth:
    """Fill in the unknown labels of each exclusive group that has a yes: they are no."""
    truth = truth.copy()
    for key, group in schema.groups.items():
        if group.exclusive:
            values = truth[:, schema.columns[key]]
            settled = (values == YES).any(1, keepdims=True) & (values == UNKNOWN)
            truth[:, schema.columns[key]] = np.where(settled, NO, values)
    return truth


class LabelReader:
    """Reads a yes/no column for `group.label`, or a column of label names for a whole group."""

    def __init__(self, target: str, spec: LabelColumn, unknown: tuple[str, ...], schema: Schema) -> None:
        self.column, self.combine = spec.column, spec.combine
        self._spec, self._many = spec, False
        none: dict[str, Values] = {}
        if target in schema.groups:
            group, self.positions = schema.groups[target], schema.columns[target]
            self._many = not group.exclusive
            none = {"no": dict.fromkeys(self.positions, NO)} if self._many else {}
            self._meanings: dict[str, Values] = {
                spelling: {position: YES if index == chosen else NO for index, position in enumerate(self.positions)}
                for spelling, chosen in spellings(group).items()
            }
            choices = list(group.labels)
            if spec.negate or spec.item:
                raise MirnetError(f"The layout's labels.{target} is a group. `negate` and `item` need one label.")
            if spec.combine and group.exclusive:
                raise MirnetError(f"The layout's labels.{target} combines rows. Remove `exclusive` from its group.")
        elif target in schema.ids:
            self.positions = [schema.ids.index(target)]
            self._meanings = {
                word: {self.positions[0]: YES if (value == YES) != spec.negate else NO}
                for word, value in YES_NO.items()
            }
            choices = ["1", "0"]
        else:
            known = [*schema.groups, *schema.ids]
            hint = suggest(target, known) if known else "There is no schema. Put a schema.yaml beside the layout."
            raise MirnetError(f'The layout\'s labels name "{target}", which the schema lacks. {hint}')
        own, meanings = {}, none | self._meanings
        for cell, meaning in spec.values.items():
            if meaning is not None and plain(meaning) not in meanings:
                raise MirnetError(
                    f'The layout\'s labels.{target} maps "{cell}" to "{meaning}". {suggest(meaning, choices)}'
                )
            own[plain(cell)] = {} if meaning is None else meanings[plain(meaning)]
        self._listed = self._meanings["yes"] if spec.item else {}
        self._unlisted = self._meanings["no"] if spec.item else none.get("no", {})
        self._meanings = ({} if spec.item else self._meanings) | {plain(cell): {} for cell in ("", *unknown)} | own
        *others, last = dict.fromkeys([*choices, *filter(None, spec.values)])
        self._allowed = f"{', '.join(others)} or {last}" if others else last

    def read(self, cell: str) -> Values:
        """The labels that a cell gives. Raises ValueError, with advice, if it has no meaning."""
        ends_in_code_0 = self._many and "0" in self._meanings and re.fullmatch(r"\d+,0", cell)  # and is no decimal
        if not ends_in_code_0 and (values := self._meanings.get(self._word(cell))) is not None:
            return values
        words = [self._word(word) for word in cells.items(cell, self._spec.separator)]
        if self._spec.item:
            return self._listed if self._word(self._spec.item) in words else self._unlisted
        if not words and cells.bracketed(cell) is not None:
            return self._unlisted
        if len(words) == 1 and cells.bracketed(cell) is not None and words[0] in self._meanings:
            return self._meanings[words[0]]
        if self._many and words and all(self._meanings.get(word) for word in words):
            return {position: max(self._meanings[word][position] for word in words) for position in self.positions}
        if cell.startswith("="):
            raise ValueError("This formula was never calculated. Open the file in a spreadsheet, and save it again.")
        raise ValueError(f"Use {self._allowed}, or leave the cell empty for unknown.")

    def _word(self, text: str) -> str:
        return plain(text if plain(text) in self._meanings else cells.unpunctuated(text))
