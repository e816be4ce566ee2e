"""A layout: where a source keeps its photos, masks and tables, and how columns map to labels."""

from datetime import date
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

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

    file: Place
    sheet: Word = ""  # of a workbook; else the first that has the photo column
    encoding: str = ""  # of a text file; else detected
    separator: str = Field("", max_length=1)  # of a text file; else detected
    header: Annotated[tuple[Word, ...], OneOrMore] = ()  # the columns' names, if the file gives none
    photo: Word = ""  # where this table's differs from columns.photo
    match: Literal["name", "folder", "prefix"] = "name"  # what the photo column holds of each photo
    split: Split = ""  # of every row
    fold: int | None = Field(None, ge=0)  # in which every row validates


class Columns(_Part):
    """The columns that describe a photo and are not labels."""

    photo: Word = ""
    subject: Word = ""
    split: Word = ""
    fold: Word = ""
    sex: Word = ""
    age: Word = ""


class LabelColumn(_Part):
    """The column that feeds a label or a group, and what its cells mean."""

    column: Word = Field(min_length=1)
    values: dict[Word, Word | None] = {}  # cell: a label of the group, yes or no, or null for unknown
    negate: bool = False  # a yes/no column's yes is the label's no


class Layout(_Part, Versioned):
    """The content of a layout's YAML file."""

    note: str = ""  # the report shows it with this source's figures
    synthetic: bool = False
    photos: Place = "."  # * stands for any part of a folder's name
    masks: Annotated[tuple[Place, ...], OneOrMore] = ()
    boxes: Annotated[tuple[Place, ...], OneOrMore] = ()  # around the tongue, in files named as their photos
    box_label: Word = ""  # the tongue's class among the boxes; else the one called tongue, or a file's only one
    ignore: Annotated[tuple[Place, ...], OneOrMore] = ()  # folders and files that are neither photos nor masks
    photo_name: NamePattern = "*"
    mask_name: NamePattern = "*"  # * is the same text in both
    mask_orientation: Literal["upright", "stored"] | None = None  # where the size cannot tell
    tables: Annotated[tuple[Annotated[TableFile, _short_for("file")], ...], OneOrMore] = ()
    folder_columns: Annotated[tuple[Word, ...], OneOrMore] = ()  # the levels of subfolders, read as columns
    columns: Columns = Columns()
    splits: dict[Word, Split] = {}  # the split column's own words
    unknown: Annotated[tuple[Word, ...], OneOrMore] = ()  # cells that mean the same as an empty one
    labels: dict[str, Annotated[LabelColumn, _short_for("column")]] = {}  # by group, or by group.label

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.parse(read_yaml(path), path)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.columns.photo and not all(table.photo for table in self.tables):
            raise ValueError("columns.photo is missing. Name the column that holds each photo's file name.")
        if not self.tables and not self.folder_columns and (self.labels or self.columns != Columns()):
            raise ValueError("columns and labels need something to read. Add tables or folder_columns.")
        if self.box_label and not self.boxes:
            raise ValueError("box_label has no effect without boxes. Name their folder.")
        oriented = self.mask_orientation and not self.boxes
        if not self.masks and (self.mask_name != "*" or self.photo_name != "*" or oriented):
            raise ValueError(
                "mask_name, photo_name and mask_orientation have no effect without masks. Name their folder."
            )
        if self.splits and not self.columns.split:
            raise ValueError("splits has no effect without columns.split. Name that column.")
        return self
