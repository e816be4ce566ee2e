"""The manual's reference pages, written from the commands' help and the settings' descriptions."""

import inspect
import json
from typing import Any

import typer.main
from pydantic.fields import FieldInfo

from mirnet_core.cli.main import app
from mirnet_core.params.sections import Params
from mirnet_core.registry import VariantSettings
from mirnet_core.settings import Settings

GENERATED = "<!-- `python -m tools.sync` writes this page from the code. -->"
SECTIONS = {
    name: field.annotation
    for name, field in Params.model_fields.items()
    if isinstance(field.annotation, type) and issubclass(field.annotation, Settings)
}


def section_fields(model: type[Settings]) -> dict[str, FieldInfo]:
    """A section's keys, with those that its variants bring."""
    variants = model.variants.own_settings().values() if issubclass(model, VariantSettings) else ()
    return {key: field for each in (model, *variants) for key, field in each.model_fields.items()}


def as_yaml(value: Any) -> str:
    return value if isinstance(value, str) and value else json.dumps(value)


def reference_pages() -> dict[str, str]:
    """Each page's text, by its file's name."""
    return {"commands.md": _commands_page(), "settings.md": _settings_page()}


def _commands_page() -> str:
    lines = ["# Commands", "", GENERATED, "", "`mirnet COMMAND --help` prints the same."]
    commands: dict[str, Any] = typer.main.get_command(app).commands  # type: ignore[attr-defined]
    for name, command in commands.items():
        lines += ["", f"## mirnet {name}", "", inspect.cleandoc(command.help)]
        if rows := [_parameter_row(each) for each in command.params if not each.hidden]:
            lines += ["", "| Takes | Meaning |", "|---|---|", *rows]
    return "\n".join([*lines, ""])


def _parameter_row(parameter: Any) -> str:
    is_flag = parameter.opts[0].startswith("-")
    name = parameter.opts[0] if is_flag else parameter.metavar or parameter.name.upper()
    has_default = parameter.default not in (None, False, "", ()) and not parameter.required
    default = f" Default: `{parameter.default}`." if has_default else ""
    return f"| `{name}` | {_cell(parameter.help or '')}{default} |"


def _settings_page() -> str:
    lines = ["# Settings", "", GENERATED, ""]
    lines += [
        "Every setting stands in `params.yaml`. These are the defaults, which a [recipe](pipeline.md#recipes) changes.",
        "Above the sections stand `loss`, which is explained under [methods](methods.md#losses), and `schema` and",
        "`sources`, which `mirnet init` and `mirnet add` write.",
    ]
    for name, model in SECTIONS.items():
        lines += ["", f"## {name}", "", (model.__doc__ or "").splitlines()[0], ""]
        lines += ["| Key | Default | Meaning |", "|---|---|---|"]
        for key, field in section_fields(model).items():
            lines.append(f"| `{key}` | `{as_yaml(field.default)}` | {_cell(field.description or '')} |")
    return "\n".join([*lines, ""])


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")
