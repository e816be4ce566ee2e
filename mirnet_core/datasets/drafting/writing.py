"""Layouts and schemas as the short YAML that a person would write, and in words."""

from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from mirnet_core.datasets.layout import LabelColumn, Layout, TableFile
from mirnet_core.labels.schema import Schema

_SHOWN = 12


def layout_yaml(layout: Layout) -> str:
    keys: dict[str, Any] = {"format": layout.format, "photos": layout.photos}
    keys |= layout.model_dump(mode="json", exclude_defaults=True)
    for key in keys.keys() & {"masks", "ignore", "folder_columns", "unknown", "columns", "splits"}:
        keys[key] = keys[key][0] if key == "masks" and len(keys[key]) == 1 else _one_line(keys[key])
    if layout.tables:
        keys["tables"] = [_short(table, "file") for table in keys["tables"]]
    if layout.labels:
        keys["labels"] = labels_yaml(layout.labels)
    return _dump(
        "Where this source keeps its photos, masks and labels. Edit it, then run `mirnet check` on the source.", keys
    )


def labels_yaml(labels: dict[str, LabelColumn]) -> dict[str, Any]:
    return {target: _short(spec.model_dump(exclude_defaults=True), "column") for target, spec in labels.items()}


def schema_yaml(schema: Schema) -> str:
    keys: dict[str, Any] = {"format": schema.format} | schema.model_dump(mode="json", exclude_defaults=True)
    for group in keys.get("groups", {}).values():
        labels = group.pop("labels")
        group["labels"] = (
            {key: _one_line(body) for key, body in labels.items()} if any(labels.values()) else _one_line(list(labels))
        )
    for kind, pairs in keys.get("rules", {}).items():
        keys["rules"][kind] = list(map(_one_line, pairs))
    return _dump("The study's labels and the rules between them. A label's id is group.label.", keys)


def describe(layout: Layout, schema: Schema) -> list[str]:
    """A line for each thing that the layout says."""
    names = f", named {layout.mask_name}" if layout.mask_name != "*" else ""
    lines = {
        "Photos": layout.photos,
        "Masks": listed(layout.masks) + names if layout.masks else "none",
        "Ignored": listed(layout.ignore),
        "Tables": listed([_table_title(table) for table in layout.tables]),
        "Folders": "/".join(layout.folder_columns),
        "Columns": listed([f'{fact} "{column}"' for fact, column in layout.columns if column]),
        "Unknown": listed([f'"{cell}"' for cell in layout.unknown]),
        "Labels": "" if layout.labels else "none",
    }
    result = [f"{title}: {text}" for title, text in lines.items() if text]
    for target, spec in layout.labels.items():
        group = schema.groups.get(target)
        meaning = f"{'one' if group.exclusive else 'any'} of {listed(list(group.labels))}" if group else "yes or no"
        result.append(f'Label {target}: {meaning}, from {"the opposite of " * spec.negate}"{spec.column}"')
    return result


def listed(items: list[str] | tuple[str, ...]) -> str:
    return ", ".join(items[:_SHOWN]) + (f" and {len(items) - _SHOWN:,} more" if len(items) > _SHOWN else "")


def _table_title(table: TableFile) -> str:
    side = table.split or (table.fold is not None and f"fold {table.fold}")
    return " ".join(filter(None, [table.file, table.sheet, f"({side})" if side else ""]))


def _short(keys: dict[str, Any], main: str) -> Any:
    return keys[main] if list(keys) == [main] else _one_line(keys)


def _one_line(items: dict[str, Any] | list[Any]) -> Any:
    node = CommentedMap(items) if isinstance(items, dict) else CommentedSeq(items)
    node.fa.set_flow_style()
    return node


def _dump(comment: str, keys: dict[str, Any]) -> str:
    yaml, text = YAML(), StringIO()
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(keys, text)
    return f"# {comment}\n{text.getvalue()}"
