"""A layout: where a source keeps its photos, masks and tables, and how columns map to labels."""

import re
from datetime import date
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from mirnet_core.datasets.exports import EXPORTS
from mirnet_core.errors import suggest
from mirnet_core.settings import Strict, Versioned, read_yaml

BUILT_IN = Path(__file__).parent / "layouts"


def _inside(path: str) -> str:
    """DVC watches only the source's folder, so a change outside it would go unnoticed."""
    parsed = PureWindowsPath(path.strip())
    if parsed.anchor or ".." in parsed.parts:
        raise ValueError(f'"{path}" lies outside the source. Give a path within its folder.')
    return parsed.as_posix()


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: value if isinstance(value, dict | Strict) else {key: value})


def _word(value: Any) -> Any:
    """YAML reads `true` and `2024-01-31` as a boolean and a date, though here they are words."""
    return str(value).lower() if isinstance(value, bool | date) else value


def _one_star(pattern: str) -> str:
    if pattern.count("*") != 1:
        raise ValueError(f'"{pattern}" needs one *, for the part that a photo and its mask share: "*_mask".')
    return pattern


def _export(name: str) -> str:
    if name and name not in EXPORTS:
        raise ValueError(f'there is no export "{name}". {suggest(name, EXPORTS)}')
    return name


def _encoding(name: str) -> str:
    try:
        "".encode(name or "utf-8")
    except LookupError as error:
        raise ValueError(f'there is no encoding "{name}". Give one such as gbk, big5, cp949 or cp1252.') from error
    return name


def _regular_expression(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f'"{pattern}" is no regular expression: {error}.') from error
    return pattern


def _pixel_value(value: str) -> str:
    if not re.fullmatch(r"\d{1,5}|#[0-9a-fA-F]{6}", value):
        raise ValueError(f'found "{value}". Give a class\'s number, or its colour in quotes: "#fa3253".')
    return value


Place = Annotated[str, AfterValidator(_inside)]
Word = Annotated[str, BeforeValidator(_word)]
NamePattern = Annotated[str, AfterValidator(_one_star)]
Split = Literal["", "train", "validation", "test"]
OneOrMore = BeforeValidator(
    lambda value: value if isinstance(value, list | tuple) else [] if value is None else [value]
)


class _Part(Strict):
    @model_validator(mode="before")
    @classmethod
    def _skip_keys_left_empty(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if value is not None or key not in cls.model_fields}


class TableFile(_Part):
    """One table of a source, and how to read it."""

    file: Place  # * stands for part of a name. Of an export that has a file for each photo, this is the folder
    export: Annotated[str, AfterValidator(_export)] = ""  # the tool's format, if the file is no plain table
    sheet: Word = ""  # of a workbook; else the first that has the photo column
    encoding: Annotated[str, AfterValidator(_encoding)] = ""  # of a text file that is not in UTF-8 or UTF-16
    separator: str = Field("", max_length=1)  # of a text file; else detected
    header: Annotated[tuple[Word, ...], OneOrMore] = ()  # the columns' names, if the file gives none
    header_rows: int = Field(1, ge=1, le=2)  # with 2, a column is named by the heading above it and its own
    row_names: bool = False  # the header has no cell for the first column, as R writes it
    redcap: bool = False  # the boxes of a form that nobody filled in are unknown
    photo: Word = ""  # where this table's differs from columns.photo
    match: Literal["name", "folder", "prefix"] = "name"  # what the photo column holds of each photo
    split: Split | Literal["rest"] = ""  # of every row; rest is train for the photos that nothing else places
    fold: int | None = Field(None, ge=0)  # in which every row validates
    rater: Word = ""  # who gave every row
    columns: dict[Word, Word] = {}  # the only ones to read: the layout's name for each, and this table's


class Columns(_Part):
    """The columns that describe a photo and are not labels."""

    photo: Word = ""
    subject: Word = ""
    split: Word = ""
    fold: Word = ""
    sex: Word = ""
    age: Word = ""
    rater: Word = ""
    task: Word = ""  # its cells are the names of columns,
    answer: Word = ""  # and these are their cells


class LabelColumn(_Part):
    """The column that feeds a label or a group, and what its cells mean."""

    column: Word = Field(min_length=1)
    values: dict[Word, Word | None] = {}  # cell: a label of the group, yes or no, or null for unknown
    negate: bool = False  # a yes/no column's yes is the label's no
    separator: str = Field("", max_length=1)  # between a cell's labels, beside the usual ones
    item: Word = ""  # one label is yes where the cell lists this, and no where it lists only others
    combine: bool = False  # a photo's rows, or folders, each add labels


class Layout(_Part, Versioned):
    """The content of a layout's YAML file."""

    note: str = ""  # the report shows it with this source's figures
    synthetic: bool = False
    photos: Place = "."  # * stands for any part of a folder's name
    masks: Annotated[tuple[Place, ...], OneOrMore] = ()
    mask_label: Annotated[tuple[Word, ...], OneOrMore] = ()  # the tongue's classes among drawn outlines
    mask_values: Annotated[tuple[Annotated[Word, AfterValidator(_pixel_value)], ...], OneOrMore] = ()  # and in images
    boxes: Annotated[tuple[Place, ...], OneOrMore] = ()  # around the tongue, in files named as their photos
    box_label: Word = ""  # the tongue's class among the boxes; else the one called tongue, or a file's only one
    ignore: Annotated[tuple[Place, ...], OneOrMore] = ()  # folders and files that are neither photos nor masks
    photo_name: NamePattern = "*"
    mask_name: NamePattern = "*"  # * is the same text in both
    mask_orientation: Literal["upright", "stored"] | None = None  # where the size cannot tell
    merge_identical: bool = False  # identical files in several folders are one photo
    # What an augmented copy adds to its original's name. A photo and its copies are of one subject.
    copy_marks: Annotated[tuple[Annotated[str, AfterValidator(_regular_expression)], ...], OneOrMore] = ()
    subject_in_name: Annotated[str, AfterValidator(_regular_expression)] = ""  # its first brackets hold the subject
    subject_prefix: Word = ""  # sets this source's subjects apart from those of others that have the same ids
    tables: Annotated[tuple[Annotated[TableFile, _short_for("file")], ...], OneOrMore] = ()
    folder_columns: Annotated[tuple[Word, ...], OneOrMore] = ()  # the levels of subfolders, read as columns
    columns: Columns = Columns()
    covariates: Annotated[tuple[Word, ...], OneOrMore] = ()  # columns that are kept with a photo, and not predicted
    splits: dict[Word, Split] = {}  # the split column's own words
    fold_columns: dict[Word, Word] = {}  # a column for each fold, and the cell that puts a photo in that fold
    consensus: Word = ""  # in the rater column, marks the answers that overrule the raters' majority
    unknown: Annotated[tuple[Word, ...], OneOrMore] = ()  # cells that mean the same as an empty one
    labels: dict[str, Annotated[LabelColumn, _short_for("column")]] = {}  # by group, or by group.label
    labels_chosen: bool = False  # by --labels, so a source that is added later brings no new one unasked

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.parse(read_yaml(path), path)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.columns.photo and not all(table.photo for table in self.tables):
            raise ValueError("columns.photo is missing. Name the column that holds each photo's file name.")
        if (
            not self.tables
            and not self.folder_columns
            and (self.labels or self.covariates or self.columns != Columns())
        ):
            raise ValueError("columns, covariates and labels need something to read. Add tables or folder_columns.")
        if self.subject_in_name and not re.compile(self.subject_in_name).groups:
            raise ValueError(r"subject_in_name needs brackets around the subject, as in '^(P\d+)_'.")
        if self.box_label and not self.boxes:
            raise ValueError("box_label has no effect without boxes. Name their folder.")
        oriented = self.mask_orientation and not self.boxes
        if not self.masks and (self.mask_name != "*" or self.photo_name != "*" or oriented):
            raise ValueError(
                "mask_name, photo_name and mask_orientation have no effect without masks. Name their folder."
            )
        if (self.mask_label or self.mask_values) and not self.masks:
            raise ValueError("mask_label and mask_values have no effect without masks. Name their folder.")
        if bool(self.columns.task) != bool(self.columns.answer):
            raise ValueError("columns.task and columns.answer go together. Name both.")
        if self.consensus and not self.columns.rater:
            raise ValueError("consensus has no effect without columns.rater. Name that column.")
        if self.splits and not self.columns.split:
            raise ValueError("splits has no effect without columns.split. Name that column.")
        return self
