"""What a source's tables and folder names say about each photo."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from mirnet_core.datasets import cells
from mirnet_core.datasets.catalogue import Problem
from mirnet_core.datasets.cells import YES_NO, plain
from mirnet_core.datasets.layout import LabelColumn, Layout, TableFile
from mirnet_core.datasets.listing import Name, PhotoFinder
from mirnet_core.datasets.tables import Table, read_table
from mirnet_core.errors import MirnetError, suggest
from mirnet_core.labels.schema import Group, Schema
from mirnet_core.labels.table import NO, UNKNOWN, YES

Values = dict[int, int]  # by position in the schema; an unknown label is left out

LIST_SEPARATOR = r"[,;|，；、]"

FACTS = ("subject", "split", "fold", "sex", "age")
_PARSERS: dict[str, Callable[[str], str]] = {
    "subject": cells.identifier,
    "fold": cells.fold,
    "sex": cells.sex,
    "age": cells.age,
}


class Annotations:
    """The labels and facts of a source's photos, with the problems found in reading them.

    Row i describes `names[i]`. A table's rows about one photo add to each other, and must not disagree.
    """

    def __init__(self, folder: Path, names: list[str], layout: Layout, schema: Schema) -> None:
        self.truth = np.full((len(names), len(schema.ids)), UNKNOWN, np.int8)
        self.facts = {fact: [""] * len(names) for fact in FACTS}
        self.origins = list(names)  # the photo's first row, for messages
        self.problems: list[Problem] = []
        self._names, self._layout = names, layout
        self._rows: list[list[str]] = [[] for _ in names]
        self._splits = cells.SPLITS | {plain(word): split for word, split in layout.splits.items()} | {"": ""}
        self._unknown = set(map(plain, layout.unknown))
        self._leaks: set[int] = set()
        self._readers = []
        for target, spec in layout.labels.items():
            with self._noting("layout"):
                self._readers.append(_LabelReader(target, spec, layout.unknown, schema))
        self._read_all(folder)
        self._complete_exclusive_groups(schema)
        self.problems = list(dict.fromkeys(self.problems))

    def _read_all(self, folder: Path) -> None:
        layout, finder = self._layout, PhotoFinder(self._names)
        tables, listed = [], set()
        for file in layout.tables:
            with self._noting("table"):
                table = read_table(folder, file, file.photo or layout.columns.photo)
                listed |= self._read_table(table, file, finder)
                tables.append(table)
        if layout.folder_columns:
            self._read_folders()
        if len(tables) < len(layout.tables):
            return
        self._check_columns(tables)
        if tables and not listed:
            column = layout.tables[0].photo or layout.columns.photo
            self._note(
                "table",
                f'{tables[0].origin}: no cell in the column "{column}" names a photo, such as {self._names[0]}.',
            )
        elif tables:
            for row in sorted(set(range(len(self._names))) - listed):
                self._note("photo_without_row", f"{self._names[row]}: no row names this photo.", fatal=False)

    def _read_table(self, table: Table, file: TableFile, finder: PhotoFinder) -> set[int]:
        photo_column = table.position(file.photo or self._layout.columns.photo) or 0
        positions, listed = self._positions(table), set()
        matches = finder.find([row[photo_column] for _, row in table.rows], file.match)
        for (number, row), found in zip(table.rows, matches, strict=True):
            where, name = f"{table.origin}, row {number}", row[photo_column]
            if len(found) > 1 and file.match == "name":
                found = self._in_named_folders(found, file, {column: row[at] for column, at in positions.items()})
            listed.update(found)
            if any(row[len(table.header) :]):
                self._note(
                    "value", f"{where}: has more cells than the header. Put quotes round a cell with a separator."
                )
            elif len(found) > 1 and file.match == "name":
                both = " and ".join(self._names[photo] for photo in found[:2])
                self._note("ambiguous_row", f'{where}: "{name}" fits {both}. Write its folder and extension.')
            elif not found:
                self._note("row_without_photo", f'{where}: no photo is called "{name}".', fatal=False)
            else:
                for photo in found:
                    self._read_row(photo, where, {column: row[at] for column, at in positions.items()})
                    self._set_fact(photo, "split", file.split, where)
                    self._set_fact(photo, "fold", "" if file.fold is None else str(file.fold), where)
        return listed

    def _in_named_folders(self, photos: list[int], file: TableFile, row: dict[str, str]) -> list[int]:
        """Of namesakes, those in the table's own folder, or in one named after the row's split, subject or class."""
        words = [cell for column, cell in row.items() if column == self._layout.columns.subject or not cell.isdigit()]
        named = {self._splits.get(word, word) for word in map(plain, [*file.file.split("/")[:-1], file.split, *words])}
        fits = [
            sum(
                self._splits.get(folder, folder) in named
                for folder in map(plain, Name.parse(self._names[photo]).folders)
            )
            for photo in photos
        ]
        return [photo for photo, fit in zip(photos, fits, strict=True) if fit == max(fits)]

    def _read_folders(self) -> None:
        columns = self._layout.folder_columns
        positions = self._positions(Table("The layout's folder_columns", list(columns), []))
        for photo, name in enumerate(self._names):
            folders = name.split("/")[:-1]
            if len(folders) < len(columns):
                message = f"{name}: lies outside the {'/'.join(columns)} folders, so they say nothing of it."
                self._note("photo_without_row", message, fatal=False)
            self._read_row(photo, name, {column: folders[at] for column, at in positions.items() if at < len(folders)})

    def _read_row(self, photo: int, where: str, row: dict[str, str]) -> None:
        if not self._rows[photo]:
            self.origins[photo] = where
        for reader in self._readers:
            if reader.column in row:
                place, cell = f'{where}, column "{reader.column}"', row[reader.column]
                try:
                    values = reader.read(cell)
                except ValueError as advice:
                    self._note("value", f'{place}: found "{cell[:80]}". {advice}')
                    continue
                if any(self.truth[photo, label] not in (UNKNOWN, value) for label, value in values.items()):
                    self._disagree(photo, place, cell)
                for label, value in values.items():
                    self.truth[photo, label] = value
        for fact in FACTS:
            column = getattr(self._layout.columns, fact)
            if column in row and plain(row[column]) not in self._unknown:
                self._read_fact(photo, fact, row[column], f'{where}, column "{column}"')
        self._rows[photo].append(where)

    def _read_fact(self, photo: int, fact: str, cell: str, place: str) -> None:
        word = plain(cell)
        if fact == "split" and word not in self._splits:
            self._note(
                "value", f'{place}: found "{cell[:80]}". Use train, validation or test, or leave the cell empty.'
            )
        elif fact == "split" or (fact == "fold" and word in self._splits):  # a fold column may say "test"
            self._set_fact(photo, "split", self._splits[word], place)
        else:
            self._set_fact(photo, fact, _PARSERS[fact](cell), place)

    def _set_fact(self, photo: int, fact: str, value: str, place: str) -> None:
        earlier = self.facts[fact][photo]
        if not earlier or not value or plain(earlier) == plain(value):
            self.facts[fact][photo] = earlier or value
        elif fact in ("split", "fold"):  # the side that is harder to leak from wins
            self.facts[fact][photo] = side = max(earlier, value, key=lambda side: (side == "test", side))
            if photo not in self._leaks:
                self._leaks.add(photo)
                message = (
                    f"{place}: your {fact} leaks: {self._names[photo]} is in {earlier} and {value}. It goes to {side}."
                )
                self._note("split_leak", message, fatal=False)
        else:
            self._disagree(photo, place, value)

    def _disagree(self, photo: int, place: str, cell: str) -> None:
        earlier = " or ".join(self._rows[photo][:3]) or "another column"
        message = f'{place}: "{cell}" disagrees with {earlier}, which also describes {self._names[photo]}. Correct one.'
        self._note("disagreement", message)

    def _columns(self) -> list[str]:
        facts = [getattr(self._layout.columns, fact) for fact in FACTS]
        return list(dict.fromkeys(filter(None, [*facts, *(reader.column for reader in self._readers)])))

    def _positions(self, table: Table) -> dict[str, int]:
        return {column: at for column in self._columns() if (at := table.position(column)) is not None}

    def _check_columns(self, tables: list[Table]) -> None:
        in_folders = set(map(plain, self._layout.folder_columns))
        for column in self._columns():
            lacking = [table for table in tables if plain(column) not in map(plain, table.header)]
            if len(lacking) == len(tables) and plain(column) not in in_folders:
                header = lacking[0].header if lacking else self._layout.folder_columns
                origin = ", ".join(table.origin for table in lacking) or "The layout's folder_columns"
                message = f'{origin}: no column is called "{column}". {suggest(column, filter(None, header))}'
                self._note("missing_column", message)
        for reader in self._readers:
            having = [table for table in tables if table.position(reader.column) is not None]
            for table in tables if having else []:
                # Tables that add columns to each other have none in common; parts of one table have most.
                if table not in having and any(self._shares_labels(table, other) for other in having):
                    message = f'{table.origin}: no column is called "{reader.column}", so its rows leave it unknown.'
                    self._note("missing_column", message, fatal=False)

    def _shares_labels(self, table: Table, other: Table) -> bool:
        return any(None not in (table.position(each.column), other.position(each.column)) for each in self._readers)

    def _complete_exclusive_groups(self, schema: Schema) -> None:
        """One yes in an exclusive group says no to the rest."""
        for key, group in schema.groups.items():
            if group.exclusive:
                values = self.truth[:, schema.columns[key]]
                settled = (values == YES).any(1, keepdims=True) & (values == UNKNOWN)
                self.truth[:, schema.columns[key]] = np.where(settled, NO, values)

    def _note(self, kind: str, message: str, fatal: bool = True) -> None:
        self.problems.append(Problem(kind, message, fatal))

    @contextmanager
    def _noting(self, kind: str) -> Iterator[None]:
        try:
            yield
        except MirnetError as error:
            self._note(kind, str(error))


def spellings(group: Group) -> dict[str, int]:
    """Each way to name a label of the group, with the label's index. A key wins over a display name."""
    labels = list(enumerate(group.labels.items()))
    names = {plain(text): index for index, (_, label) in labels for text in (label.zh, label.name) if text}
    return names | {plain(key): index for index, (key, _) in labels}


class _LabelReader:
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
