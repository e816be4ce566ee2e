"""What a source's tables and folder names say about each photo."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mirnet_core.datasets import cells
from mirnet_core.datasets.catalogue import Problem
from mirnet_core.datasets.cells import covariate_values, plain, subject_key
from mirnet_core.datasets.duplicates import connected, equal_pairs
from mirnet_core.datasets.label_cells import LabelReader, completed
from mirnet_core.datasets.layout import Layout, TableFile
from mirnet_core.datasets.names import Name, PhotoFinder, original_names, subjects_in_names
from mirnet_core.datasets.tables import Table, read_table
from mirnet_core.errors import MirnetError, suggest
from mirnet_core.labels.ratings import Ratings
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN

FACTS = ("subject", "split", "fold", "sex", "age")
_PARSERS: dict[str, Callable[[str], str]] = {
    "subject": cells.identifier,
    "fold": cells.fold,
    "sex": cells.sex,
    "age": cells.age,
}


class Annotations:
    """The labels and facts of a source's photos, with the problems found in reading them.

    Row i describes `names[i]`, and `copies[i]` are that photo's other names. One rater's rows about a photo add to
    each other, and must not disagree. The labels are the raters' majority, unless a row without a rater gives them.
    """

    def __init__(
        self, folder: Path, names: list[str], layout: Layout, schema: Schema, copies: Sequence[Sequence[str]] = ()
    ) -> None:
        self.truth = np.full((len(names), len(schema.ids)), UNKNOWN, np.int8)
        self.facts = {fact: [""] * len(names) for fact in FACTS}
        self._covariates = {column: defaultdict[int, list[str]](list) for column in layout.covariates}  # by photo
        self.origins = list(names)  # the photo's first row, for messages
        self.problems: list[Problem] = []
        self.tables: list[tuple[TableFile, Table]] = []  # each with only its rows that name a photo
        self.tasks: dict[str, str] = {}  # the cells of the task column, by their plain form
        self._names, self._layout = names, layout
        self._all_names = [*enumerate(names), *((row, name) for row, each in enumerate(copies) for name in each)]
        self._rows: list[list[tuple[str, str]]] = [[] for _ in names]  # each row's rater and place
        self._raters: dict[str, str] = {}  # the first spelling of each
        self._rated: dict[tuple[int, str], np.ndarray] = {}
        self._splits = cells.SPLITS | {plain(word): split for word, split in layout.splits.items()} | {"": ""}
        self._unknown = set(map(plain, layout.unknown))
        self._by_folder: dict[tuple[str, ...], dict[str, list[int]]] = {}  # the namesakes that a table's cell fits
        self._leaks: set[int] = set()  # the photos whose leak has been reported
        self._rest: set[int] = set()  # the photos of tables with `split: rest`
        self._readers = []
        for target, spec in layout.labels.items():
            try:
                self._readers.append(LabelReader(target, spec, layout.unknown, schema))
            except MirnetError as error:
                self._fail("layout", str(error))
        self._read_all(folder)
        for photo in self._rest:
            self.facts["split"][photo] = self.facts["split"][photo] or "train"
        if layout.copy_marks or layout.subject_in_name:
            self._join_by_names()
        if layout.subject_prefix:
            self.facts["subject"] = [each and f"{layout.subject_prefix}/{each}" for each in self.facts["subject"]]
        self.ratings = self._take_majority(schema)
        self.covariates = {column: self._covariate_values(column) for column in self._covariates}
        self.problems = list(dict.fromkeys(self.problems))

    def columns(self) -> list[str]:
        """The columns that the layout reads, other than the one that names the photo."""
        facts = [column for fact, column in self._layout.columns if fact != "photo"]
        labels = [reader.column for reader in self._readers]
        return list(dict.fromkeys(filter(None, [*facts, *labels, *self._covariates, *self._layout.fold_columns])))

    def _read_all(self, folder: Path) -> None:
        layout, finder = self._layout, PhotoFinder([name for _, name in self._all_names])
        tables, listed = [], set()
        for file in layout.tables:
            try:
                table = read_table(folder, file, file.photo or layout.columns.photo, layout.ignore)
                listed |= self._read_table(table, file, finder)
                tables.append(replace(table, header=list(file.columns)) if file.columns else table)
            except MirnetError as error:
                self._fail("table", str(error))
        if layout.folder_columns:
            self._read_folders()
        if len(tables) < len(layout.tables):
            return
        self._check_columns(tables)
        if tables and not listed:
            column = layout.tables[0].photo or layout.columns.photo
            message = f'{tables[0].origin}: no cell in the column "{column}" names a photo, such as {self._names[0]}.'
            self._fail("table", message)
        elif tables:
            for row in sorted(set(range(len(self._names))) - listed):
                self._warn("photo_without_row", f"{self._names[row]}: no row names this photo.")

    def _read_table(self, table: Table, file: TableFile, finder: PhotoFinder) -> set[int]:
        photo_column = table.position(file.photo or self._layout.columns.photo) or 0
        positions, listed, used = self._positions(table, file.columns), set(), []
        matches = finder.find([row[photo_column] for _, row in table.rows], file.match)
        for column in table.sheet.clashing.intersection(table.header[at] for at in positions.values()):
            fault = f'the shapes of a photo differ in "{column}", and only one of their answers counts.'
            advice = f'In the layout, name a class\'s own: "CLASS {column}".'
            self._warn("clashing_shapes", f"{table.origin}: {fault} {advice}")
        photos_of: dict[str, list[int]] = {}  # every row may have the same cell, such as tongue.jpg
        for (number, row), named in zip(table.rows, matches, strict=True):
            where = table.sheet.files.get(number) or f"{table.origin}, {'entry' if file.export else 'row'} {number}"
            name, answers = row[photo_column], {column: row[at] for column, at in positions.items()}
            if name not in photos_of:
                photos_of[name] = list(dict.fromkeys(self._all_names[each][0] for each in named))
            found = photos_of[name]
            if len(found) > 1 and file.match == "name":
                found = self._in_named_folders(name, found, file, answers)
            listed.update(found)
            if any(row[len(table.header) :]):
                advice = "Put quotes round a cell with a separator."
                self._fail("value", f"{where}: has more cells than the header. {advice}")
            elif len(found) > 1 and file.match == "name":
                both = " and ".join(self._names[photo] for photo in found[:2])
                self._fail("ambiguous_row", f'{where}: "{name}" fits {both}. Write its folder and extension.')
            elif not found:
                fault = f'no photo is called "{name}"' if name else "names no photo, and is not read"
                self._warn("row_without_photo", f"{where}: {fault}.")
            else:
                used.append((number, row))
                for photo in found:
                    self._read_row(photo, where, answers, file.rater)
                    if file.split == "rest":
                        self._rest.add(photo)
                    else:
                        self._set_fact(photo, "split", file.split, where)
                    self._set_fact(photo, "fold", "" if file.fold is None else str(file.fold), where)
        self.tables.append((file, replace(table, rows=used)))
        return listed

    def _in_named_folders(self, cell: str, photos: list[int], file: TableFile, row: dict[str, str]) -> list[int]:
        """Of namesakes, those in the table's own folder, or in one named after the row's split, subject or class."""
        words = [cell for column, cell in row.items() if column == self._layout.columns.subject or not cell.isdigit()]
        named = {self._splits.get(word, word) for word in map(plain, [*file.file.split("/")[:-1], file.split, *words])}
        if (key := (file.file, file.sheet, cell)) not in self._by_folder:
            self._by_folder[key] = defaultdict(list)
            for photo in photos:
                for folder in map(plain, Name.parse(self._names[photo]).folders):
                    self._by_folder[key][self._splits.get(folder, folder)].append(photo)
        fits = Counter(photo for word in named for photo in self._by_folder[key].get(word, ()))
        best = max(fits.values(), default=0)
        return sorted(photo for photo, fit in fits.items() if fit == best) or photos

    def _read_folders(self) -> None:
        columns, named = self._layout.folder_columns, self._layout.columns
        positions = self._positions(Table("The layout's folder_columns", list(columns), []), {})
        for photo, name in self._all_names:
            folders = name.split("/")[:-1]
            if len(folders) < len(columns):
                message = f"{name}: lies outside the {'/'.join(columns)} folders, so they say nothing of it."
                self._warn("photo_without_row", message)
            row = {column: folders[at] for column, at in positions.items() if at < len(folders)}
            if self._layout.merge_identical and {named.fold, named.split} <= row.keys():
                # Every fold holds the photo, and its own is the one in which it validates.
                side = self._splits.get(plain(row[named.split]))
                if side != "validation":
                    del row[named.fold]
                if side in ("train", "validation"):
                    del row[named.split]
            self._read_row(photo, name, row)

    def _read_row(self, photo: int, where: str, row: dict[str, str], rater: str = "") -> None:
        named = self._layout.columns
        if not self._rows[photo]:
            self.origins[photo] = where
        if row.get(named.task) and named.answer in row:
            task = plain(row[named.task])
            self.tasks.setdefault(task, row[named.task])
            row = row | {column: row[named.answer] for column in self.columns() if plain(column) == task}
        rater = rater or row.get(named.rater, "")
        unsigned = named.rater in row and not rater
        rater = "" if plain(rater) == plain(self._layout.consensus) else self._raters.setdefault(plain(rater), rater)
        if unsigned and any(row.get(reader.column) for reader in self._readers):
            self._fail("value", f'{where}: has labels, but no rater in the column "{named.rater}". Name one.')
        elif not unsigned:
            self._read_labels(photo, where, row, rater)
        for fact in FACTS:
            column = getattr(self._layout.columns, fact)
            if column in row and plain(row[column]) not in self._unknown:
                self._read_fact(photo, fact, row[column], f'{where}, column "{column}"')
        for column, given in self._covariates.items():
            if row.get(column) and plain(row[column]) not in self._unknown:
                given[photo].append(row[column])
        for fold, (column, mark) in enumerate(self._layout.fold_columns.items()):
            if column in row and plain(row[column]) == plain(mark):
                self._set_fact(photo, "fold", str(fold), f'{where}, column "{column}"')
            elif self._splits.get(plain(row.get(column, ""))) == "test":
                self._set_fact(photo, "split", "test", f'{where}, column "{column}"')
        self._rows[photo].append((rater, where))

    def _read_labels(self, photo: int, where: str, row: dict[str, str], rater: str) -> None:
        known = self.truth[photo]
        if rater:
            known = self._rated.setdefault((photo, rater), np.full_like(known, UNKNOWN))
        for reader in self._readers:
            if reader.column in row:
                place, cell = f'{where}, column "{reader.column}"', row[reader.column]
                try:
                    values = reader.read(cell)
                except ValueError as advice:
                    self._fail("value", f'{place}: found "{cell[:80]}". {advice}')
                    continue
                if not reader.combine and any(known[label] not in (UNKNOWN, value) for label, value in values.items()):
                    hint = "Correct one. For a row per rater or per label, the layout has `rater` and `combine`."
                    self._disagree(photo, place, cell, hint, rater)
                for label, value in values.items():
                    known[label] = max(known[label], value) if reader.combine else value

    def _read_fact(self, photo: int, fact: str, cell: str, place: str) -> None:
        word = plain(cell)
        if fact == "split" and word not in self._splits:
            advice = "Use train, validation or test, leave the cell empty, or map it under `splits` in the layout."
            self._fail("value", f'{place}: found "{cell[:80]}". {advice}')
        elif fact == "split" or (fact == "fold" and word in self._splits):  # a fold column may say "test"
            self._set_fact(photo, "split", self._splits[word], place)
        elif fact == "age" and cells.identifier(cell) and not cells.age(cell):
            self._warn("unreadable_age", f'{place}: "{cell[:80]}" is no age in years, so the age is unknown.')
        else:
            self._set_fact(photo, fact, _PARSERS[fact](cell), place)

    def _set_fact(self, photo: int, fact: str, value: str, place: str) -> None:
        earlier = self.facts[fact][photo]
        compared = subject_key if fact == "subject" else plain
        if not earlier or not value or compared(earlier) == compared(value):
            self.facts[fact][photo] = earlier or value
        elif fact in ("split", "fold"):  # the side that is harder to leak from wins
            self.facts[fact][photo] = side = max(earlier, value, key=lambda side: (side == "test", side))
            if photo not in self._leaks:
                self._leaks.add(photo)
                leak = f"{self._names[photo]} is in {earlier} and {value}"
                self._warn("split_leak", f"{place}: your {fact} leaks: {leak}. It goes to {side}.")
        else:
            self._disagree(photo, place, value, "Correct one.")

    def _covariate_values(self, column: str) -> list[str]:
        """A covariate's value for each photo. Rows that disagree leave it unknown."""
        given = self._covariates[column]
        meanings = covariate_values(cell for own in given.values() for cell in own)
        values = [""] * len(self._names)
        for photo, own in given.items():
            answers = list(dict.fromkeys(meanings[cell] for cell in own if meanings[cell]))
            if len(answers) > 1:
                fault = f'its rows give "{answers[0]}" and "{answers[1]}" as "{column}", so it is unknown.'
                self._warn("covariate_disagreement", f"{self._names[photo]}: {fault}")
            elif answers:
                values[photo] = answers[0]
        return values

    def _disagree(self, photo: int, place: str, cell: str, advice: str, rater: str | None = None) -> None:
        rows = [where for by, where in self._rows[photo] if rater in (None, by)]
        earlier = " or ".join(rows[:3]) or "another column"
        message = f'{place}: "{cell}" disagrees with {earlier}, which also describes {self._names[photo]}. {advice}'
        self._fail("disagreement", message)

    def _positions(self, table: Table, renamed: dict[str, str]) -> dict[str, int]:
        wanted = set(map(plain, self.columns()))
        for own in (own for column, own in renamed.items() if plain(column) in wanted):  # a study's copy has no others
            if table.position(own) is None:
                raise MirnetError(f'{table.origin}: no column is called "{own}". {suggest(own, table.header)}')
        by_plain = {plain(column): own for column, own in renamed.items()}
        names = {column: by_plain.get(plain(column)) if renamed else column for column in self.columns()}
        return {column: at for column, own in names.items() if own and (at := table.position(own)) is not None}

    def _check_columns(self, tables: list[Table]) -> None:
        in_folders = {*map(plain, self._layout.folder_columns), *self.tasks}
        for column in self.columns():
            lacking = [table for table in tables if plain(column) not in map(plain, table.header)]
            if len(lacking) == len(tables) and plain(column) not in in_folders:
                header = lacking[0].header if lacking else self._layout.folder_columns
                origin = ", ".join(table.origin for table in lacking) or "The layout's folder_columns"
                message = f'{origin}: no column is called "{column}". {suggest(column, filter(None, header))}'
                message += " A study copies only the columns in use: if your own table has it, run `mirnet add` again."
                self.problems.append(Problem("missing_column", message, fatal=column not in self._covariates))
        for reader in self._readers:
            having = [table for table in tables if table.position(reader.column) is not None]
            for table in tables:
                # Tables that add columns to each other have none in common; parts of one table have most.
                if table not in having and any(self._shares_labels(table, other) for other in having):
                    message = f'{table.origin}: no column is called "{reader.column}", so its rows leave it unknown.'
                    self._warn("missing_column", message)

    def _shares_labels(self, table: Table, other: Table) -> bool:
        return any(None not in (table.position(each.column), other.position(each.column)) for each in self._readers)

    def _join_by_names(self) -> None:
        """Copies, and photos whose names show one subject, share the first id that a table gives any of them."""
        layout, given = self._layout, self.facts["subject"]
        originals = original_names(self._names, layout.copy_marks)
        stems = [name.rpartition("/")[2] for name in originals]
        shown = subjects_in_names(stems, layout.subject_in_name) if layout.subject_in_name else [""] * len(stems)
        originals = originals if layout.copy_marks else [""] * len(stems)
        keys = list(map(subject_key, given)), list(map(subject_key, shown)), originals
        groups = connected(len(given), np.concatenate([equal_pairs(each) for each in keys])).tolist()
        subjects: dict[int, str] = {}
        for names in (given, shown, originals):
            for group, name in zip(groups, names, strict=True):
                subjects[group] = subjects.get(group) or name
        self.facts["subject"] = [subjects[group] for group in groups]

    def _take_majority(self, schema: Schema) -> Ratings:
        rated = {key: values for key, values in self._rated.items() if (values != UNKNOWN).any()}
        values = np.array(list(rated.values()), np.int8).reshape(len(rated), len(schema.ids))
        photos, raters = np.array([key[0] for key in rated], np.int64), np.array([key[1] for key in rated], str)
        ratings = Ratings(photos, raters, completed(values, schema))
        given = completed(self.truth, schema)
        self.truth = np.where(given != UNKNOWN, given, ratings.majority(len(given), schema))
        return ratings

    def _fail(self, kind: str, message: str) -> None:
        self.problems.append(Problem(kind, message, fatal=True))

    def _warn(self, kind: str, message: str) -> None:
        self.problems.append(Problem(kind, message))
