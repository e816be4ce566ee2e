"""A layout: where a source keeps its photos, masks and tables, and how columns map to labels."""

from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from mirnet_core.settings import Strict, read_yaml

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
    return str(value).lower() if isinstance(value, bool) else value


Place = Annotated[str, AfterValidator(_inside)]
Word = Annotated[str, BeforeValidator(_word)]
OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [] if value is None else [value])


class TableFile(Strict):
    file: Place
    sheet: str = ""  # of a workbook; else the first that has the photo column
    encoding: str = ""  # of a text file; else detected
    split: Literal["", "train", "validation", "test"] = ""  # of every row
    fold: int | None = Field(None, ge=0)  # in which every row validates


class Columns(Strict):
    """The columns that describe a photo and are not labels."""

    photo: str = ""
    subject: str = ""
    split: str = ""
    fold: str = ""
    sex: str = ""
    age: str = ""


class LabelColumn(Strict):
    column: str = Field(min_length=1)
    values: dict[Word, Word | None] = {}  # cell: a label of the group, yes or no, or null for unknown


class Layout(Strict):
    format: Literal[1] = 1
    synthetic: bool = False
    photos: Place = "."  # a level written as * stands for every folder there
    masks: Place | None = None
    mask_suffix: str = ""  # what a mask's name adds to its photo's, such as _mask
    mask_orientation: Literal["upright", "stored"] | None = None  # where the size cannot tell
    tables: Annotated[tuple[Annotated[TableFile, _short_for("file")], ...], OneOrMore] = ()
    folder_columns: Annotated[tuple[str, ...], OneOrMore] = ()  # the levels of subfolders, read as columns
    columns: Columns = Columns()
    unknown: Annotated[tuple[Word, ...], OneOrMore] = ()  # cells that mean the same as an empty one
    labels: dict[str, Annotated[LabelColumn, _short_for("column")]] = {}  # by group, or by group.label

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.parse(read_yaml(path), path)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.tables and not self.columns.photo:
            raise ValueError("columns.photo is missing. Name the column that holds each photo's file name.")
        if not self.tables and not self.folder_columns and (self.labels or self.columns != Columns()):
            raise ValueError("columns and labels need something to read. Add tables or folder_columns.")
        if self.masks is None and (self.mask_suffix or self.mask_orientation):
            raise ValueError("mask_suffix and mask_orientation have no effect without masks. Name their folder.")
        return self
