"""From one column's cells to the values of the labels that it feeds."""

import re

from mirnet_core.datasets.cells import YES_NO, plain
from mirnet_core.datasets.layout import LabelColumn
from mirnet_core.errors import MirnetError, suggest
from mirnet_core.labels.schema import Group, Schema
from mirnet_core.labels.table import NO, YES

Values = dict[int, int]  # by position in the schema; an unknown label is left out

LIST_SEPARATOR = r"[,;|，；、]"


class LabelReader:
    """Reads a yes/no column for `group.label`, or a column of label names for a whole group."""

    def __init__(self, target: str, spec: LabelColumn, unknown: tuple[str, ...], schema: Schema) -> None:
        self.column = spec.column
        self._many = False
        if target in schema.groups:
            group, self._positions = schema.groups[target], schema.columns[target]
            self._many = not group.exclusive
            self._meanings: dict[str, Values] = {
                spelling: {position: YES if index == chosen else NO for index, position in enumerate(self._positions)}
                for spelling, chosen in spellings(group).items()
            }
            choices = list(group.labels)
            if spec.negate:
                raise MirnetError(f"The layout's labels.{target} is a group, which cannot be negated. Name one label.")
        elif target in schema.ids:
            self._positions = [schema.ids.index(target)]
            self._meanings = {
                word: {self._positions[0]: YES if (value == YES) != spec.negate else NO}
                for word, value in YES_NO.items()
            }
            choices = ["1", "0"]
        else:
            known = [*schema.groups, *schema.ids]
            hint = suggest(target, known) if known else "There is no schema. Put a schema.yaml beside the layout."
            raise MirnetError(f'The layout\'s labels name "{target}", which the schema lacks. {hint}')
        own = {}
        for cell, meaning in spec.values.items():
            if meaning is not None and plain(meaning) not in self._meanings:
                raise MirnetError(
                    f'The layout\'s labels.{target} maps "{cell}" to "{meaning}". {suggest(meaning, choices)}'
                )
            own[plain(cell)] = {} if meaning is None else self._meanings[plain(meaning)]
        self._meanings |= {plain(cell): {} for cell in ("", *unknown)} | own
        *others, last = dict.fromkeys([*choices, *filter(None, spec.values)])
        self._allowed = f"{', '.join(others)} or {last}" if others else last

    def read(self, cell: str) -> Values:
        """Raises ValueError with advice if the cell has no meaning."""
        if (values := self._meanings.get(plain(cell))) is not None:
            return values
        words = [plain(word) for word in re.split(LIST_SEPARATOR, cell) if word.strip()]
        if self._many and words and all(self._meanings.get(word) for word in words):
            return {position: max(self._meanings[word][position] for word in words) for position in self._positions}
        if cell.startswith("="):
            raise ValueError("This formula was never calculated. Open the file in a spreadsheet, and save it again.")
        raise ValueError(f"Use {self._allowed}, or leave the cell empty for unknown.")


def spellings(group: Group) -> dict[str, int]:
    """Each way to name a label of the group, with the label's index. A key wins over a display name."""
    labels = list(enumerate(group.labels.items()))
    names = {plain(text): index for index, (_, label) in labels for text in (label.zh, label.name) if text}
    return names | {plain(key): index for index, (key, _) in labels}
