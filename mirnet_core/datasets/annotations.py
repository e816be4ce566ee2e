"""What a source's tables and folder names say about each photo."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from mirnet_core.datasets import cells
from mirnet_core.datasets.label_reader import LabelReader
from mirnet_core.datasets.layout import Layout, TableFile
from mirnet_core.datasets.names import NameIndex
from mirnet_core.datasets.problems import Problem
from mirnet_core.datasets.tables import Table, read_table
from mirnet_core.errors import MirnetError, suggest
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import NO, UNKNOWN, YES


def _split(cell: str) -> str:
    if cell and cells.plain(cell) not in cells.SPLITS:
        raise ValueError("Use train, validation or test, or leave the cell empty.")
    return cells.SPLITS.get(cells.plain(cell), "")


def _fold(cell: str) -> str:
    return cells.plain(cell).removeprefix("fold").removeprefix("_") if cells.identifier(cell) else ""


FACTS: dict[str, Callable[[str], str]] = {
    "subject": cells.identifier,
    "split": _split,
    "fold": _fold,
    "sex": cells.sex,
    "age": cells.age,
}


class Annotations:
    """Row i describes `names[i]`. Rows about one photo add to each other, and must not disagree."""

    def __init__(self, folder: Path, names: list[str], layout: Layout, schema: Schema) -> None:
        self.truth = np.full((len(names), len(schema.ids)), UNKNOWN, np.int8)
        self.facts = {fact: [""] * len(names) for fact in FACTS}
        self.origins = list(names)  # the photo's first row, for messages
        self.problems: list[Problem] = []
        self._names, self._layout = names, layout
        self._rows: list[list[str]] = [[] for _ in names]
        self._readers = []
        for target, spec in layout.labels.items():
            with self._noting("layout"):
                self._readers.append(LabelReader(target, spec, layout.unknown, schema))
        self._read_all(folder)
        self._complete_exclusive_groups(schema)

    def _read_all(self, folder: Path) -> None:
        layout = self._layout
        tables = []
        for file in layout.tables:
            with self._noting("table"):
                tables.append((read_table(folder / file.file, file.file, layout.columns.photo, file.sheet, file.encoding), file))
        index, listed = NameIndex(self._names), set()
        for table, file in tables:
            with self._noting("table"):
                listed |= self._read_table(table, file, index)
        if layout.folder_columns:
            self._read_folders()
        if len(tables) < len(layout.tables):
            return
        self._check_columns([table for table, _ in tables])
        if any(problem.kind == "table" for problem in self.problems) or not tables:
            return
        if not listed:
            self._note("table", f'No cell in the column "{layout.columns.photo}" names a photo, such as {self._names[0]}.')
        for row in sorted(set(range(len(self._names))) - listed):
            self._note("photo_without_row", f"{self._names[row]}: no row names this photo.", fatal=False)

    def _read_table(self, table: Table, file: TableFile, index: NameIndex) -> set[int]:
        photo_column = table.position(self._layout.columns.photo) or 0
        positions = self._positions(table)
        matches = index.match([row[photo_column] for _, row in table.rows])
        for (number, row), found in zip(table.rows, matches, strict=True):
            where, name = f"{table.origin}, row {number}", row[photo_column]
            if any(row[len(table.header) :]):
                self._note("value", f"{where}: has more cells than the header. Put quotes round a cell with a separator.")
            elif len(found) > 1:
                self._note("ambiguous_row", f'{where}: "{name}" fits {" and ".join(self._names[photo] for photo in found[:2])}. Write its folder and extension.')
            elif found:
                self._read_row(found[0], where, {column: row[position] for column, position in positions.items()})
                self._set_fact(found[0], "split", file.split, where)
                self._set_fact(found[0], "fold", "" if file.fold is None else str(file.fold), where)
            else:
                self._note("row_without_photo", f'{where}: no photo is called "{name}".', fatal=False)
        return {photo for found in matches for photo in found}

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
        for fact, parse in FACTS.items():
            if (column := getattr(self._layout.columns, fact)) in row:
                place, cell = f'{where}, column "{column}"', row[column]
                try:
                    self._set_fact(photo, fact, "" if cell in self._layout.unknown else parse(cell), place)
                except ValueError as advice:
                    self._note("value", f'{place}: found "{cell[:80]}". {advice}')
        self._rows[photo].append(where)

    def _set_fact(self, photo: int, fact: str, value: str, place: str) -> None:
        earlier = self.facts[fact][photo]
        if not earlier or not value or cells.plain(earlier) == cells.plain(value):
            self.facts[fact][photo] = earlier or value
        elif fact == "split":  # the side that is harder to leak from wins
            self.facts[fact][photo] = side = "test" if "test" in (earlier, value) else "validation"
            message = f"{place}: your split lists {self._names[photo]} under {earlier} and {value}. It goes to {side}."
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
        in_folders = set(map(cells.plain, self._layout.folder_columns))
        for column in self._columns():
            lacking = [table for table in tables if cells.plain(column) not in map(cells.plain, table.header)]
            if (lacking or not tables) and cells.plain(column) not in in_folders:
                header = lacking[0].header if lacking else self._layout.folder_columns
                origin = ", ".join(table.origin for table in lacking) or "The layout's folder_columns"
                message = f'{origin}: no column is called "{column}". {suggest(column, filter(None, header))}'
                self._note("missing_column", message, fatal=len(lacking) == len(tables))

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
