"""Telling the data that came with Label Studio's tasks from what its annotators answered."""

import re

from mirnet_core.autodetect import words
from mirnet_core.autodetect.kinds import Cells, label_kind
from mirnet_core.autodetect.survey import Survey
from mirnet_core.autodetect.tables import Found
from mirnet_core.datasets.text import decode_text

_OF_STUDIO = {"annotation_id", "annotator", "created_at", "id", "lead_time", "updated_at"}


def task_data_in(found: Found, survey: Survey) -> set[str]:
    """The columns of Label Studio's export that no annotator filled in.

    In its CSV only their places show them: it sorts its columns, or else writes the answers between id and annotator.
    """
    path = survey.folder / found.file.file
    if not is_flat_studio(found) or path.suffix.lower() not in (".csv", ".tsv"):
        return set(found.task_data)
    text = decode_text(path.read_bytes(), found.file.encoding) or ""
    header = re.findall(r'[^",;\t\r]+', text.partition("\n")[0])
    tools = [name for name in header if name in _OF_STUDIO]
    if tools == sorted(tools):
        answers = {name for name in header if _tools_before(name, header) == _tools_before(name, sorted(header))}
    else:
        answers = {name for name in header if _tools_before(name, header) == {"id"}}
    others = set(header) - {*tools, found.file.photo}
    strays = others - answers if others & answers else set()
    for name in list(strays):
        is_label = label_kind(name, Cells(cell for _, cell in found.cells(name))).form != "no label"
        if not is_label or words.SIGN.within(name) or words.COLOUR.within(name):  # a covariate, or added by hand
            strays.remove(name)
    return strays | found.task_data


def is_flat_studio(found: Found) -> bool:
    """Whether this is Label Studio's CSV or JSON-MIN, which put the tasks' own data among the answers."""
    return {"annotation_id", "annotator"} <= set(found.table.header)


def _tools_before(name: str, header: list[str]) -> set[str]:
    """Label Studio's own columns that stand to the left of this one."""
    return _OF_STUDIO.intersection(header[: header.index(name)])
