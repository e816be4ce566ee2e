"""A layout and a schema in words, and as the short YAML that a person would write."""

from io import StringIO
from typing import Any

from ruamel.yaml import YAML

from mirnet_core.autodetect.survey import listed
from mirnet_core.datasets.exports import EXPORTS
from mirnet_core.datasets.layout import LabelColumn, Layout, TableFile
from mirnet_core.labels.schema import Schema
from mirnet_core.settings import one_line


def describe(layout: Layout, schema: Schema) -> list[str]:
    """A line for each thing that the layout says."""
    names = f", named {layout.mask_name}" if layout.mask_name != "*" else ""
    lines = {
        "Photos": layout.photos,
        "Masks": listed(layout.masks) + names if layout.masks else "none",
        "Tongue in the masks": listed([*layout.mask_label, *layout.mask_values]),
        "Boxes": listed(layout.boxes) + f", of the class {layout.box_label}" * bool(layout.box_label),
        "Ignored": listed(layout.ignore),
        "Tables": listed([_table_title(table) for table in layout.tables]),
        "Folders": "/".join(layout.folder_columns),
        "Columns": listed([f'{fact} "{column}"' for fact, column in layout.columns if column]),
        "Subject in the names": layout.subject_in_name,
        "Covariates": ", ".join(f'"{column}"' for column in layout.covariates),
        "Columns of folds": listed(layout.fold_columns),
        "Unknown": listed([f'"{cell}"' for cell in layout.unknown]),
        "Labels": "" if layout.labels else "none",
    }
    result = [f"{title}: {text}" for title, text in lines.items() if text]
    for target, spec in layout.labels.items():
        group = schema.groups.get(target)
        meaning = f"{'one' if group.exclusive else 'any'} of {listed(list(group.labels))}" if group else "yes or no"
        part = f'"{spec.item}" in ' if spec.item else "the opposite of " * spec.negate
        cells = [f'"{cell}" is {"unknown" if value is None else value}' for cell, value in spec.values.items()]
        own = f", where {listed(cells)}" if cells else ""
        result.append(f'Label {target}: {meaning}, from {part}"{spec.column}"{own}')
    return result


def layout_yaml(layout: Layout) -> str:
    keys: dict[str, Any] = {"format": layout.format, "photos": layout.photos}
    keys |= layout.model_dump(mode="json", exclude_defaults=True)
    for key, value in keys.items():
        if isinstance(value, list | dict) and key not in ("tables", "labels"):
            keys[key] = value[0] if key in ("masks", "boxes") and len(value) == 1 else one_line(value)
    if layout.tables:
        keys["tables"] = [_short(table, "file") for table in keys["tables"]]
    if layout.labels:
        keys["labels"] = labels_yaml(layout.labels)
    comment = "# Where this source keeps its photos, masks and labels. Edit it, then run `mirnet check` on the source."
    return f"{comment}\n{yaml_text(keys)}"


def labels_yaml(labels: dict[str, LabelColumn]) -> dict[str, Any]:
    return {target: _short(spec.model_dump(exclude_defaults=True), "column") for target, spec in labels.items()}


def schema_yaml(schema: Schema) -> str:
    keys: dict[str, Any] = {"format": schema.format} | schema.model_dump(mode="json", exclude_defaults=True)
    for group in keys.get("groups", {}).values():
        labels = group.pop("labels")
        group["labels"] = (
            {key: one_line(body) for key, body in labels.items()} if any(labels.values()) else one_line(list(labels))
        )
    for kind, pairs in keys.get("rules", {}).items():
        keys["rules"][kind] = list(map(one_line, pairs))
    return f"# The study's labels and the rules between them. A label's id is group.label.\n{yaml_text(keys)}"


def _table_title(table: TableFile) -> str:
    remarks = [
        table.export and EXPORTS[table.export].title,
        "a header of two rows" * (table.header_rows == 2),
        "no header" * bool(table.header),
        table.encoding,
        table.split or (f"fold {table.fold}" if table.fold is not None else ""),
        table.rater and f"rater {table.rater}",
    ]
    said = ", ".join(filter(None, remarks))
    return " ".join(filter(None, [table.file, table.sheet, said and f"({said})"]))


def _short(keys: dict[str, Any], main: str) -> Any:
    return keys[main] if list(keys) == [main] else one_line(keys)


def yaml_text(document: Any) -> str:
    """A layout or schema as YAML, with any comments that it was loaded with."""
    yaml, text = YAML(), StringIO()
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(document, text)
    return text.getvalue()
