"""Rewrite what follows from the code: the params in dvc.yaml, the keys of params.yaml, and the manual's reference.

python -m tools.sync [--reset]
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from mirnet_core.files import replacing
from mirnet_core.params.nesting import assign, round_trip_yaml
from mirnet_core.params.recipes import RECIPES
from mirnet_core.settings import read_yaml
from tools.reference import SECTIONS, as_yaml, reference_pages, section_fields

ROOT = Path(__file__).parents[1]
ONE_LINE = 4  # params
PARAMS_HEAD = """\
# Every setting of the study. `mirnet use RECIPE` rewrites them, and `dvc exp run -S KEY=VALUE` tries a change.
loss: asl  # asl, bce, plain-bce or focal

schema: mirnet_core/labels/schemas/tongueatlas.yaml  # the labels and their rules
sources:  # `mirnet add` writes these. The demo set is synthetic.
  demo:
    path: data/demo/labelled
    layout: mirnet_core/datasets/layouts/demo.yaml
    role: train
  demo_unlabelled:
    path: data/demo/unlabelled
    layout: mirnet_core/datasets/layouts/demo_unlabelled.yaml
    role: unlabelled
"""


def known_part(values: Any, other: Any) -> Any:
    """The nested `values` whose keys `other` has too."""
    if not (isinstance(values, Mapping) and isinstance(other, Mapping)):
        return values
    return {key: known_part(value, other[key]) for key, value in values.items() if key in other}


def demo_params() -> str:
    """The project's own params.yaml, which follows the recipe `small`."""
    return default_params(**read_yaml(RECIPES / "small.yaml"))


def default_params(**changes: dict[str, Any]) -> str:
    parts = [PARAMS_HEAD]
    for name, model in SECTIONS.items():
        fields = section_fields(model)
        lines = [_line(key, changes.get(name, {}).get(key, field.default), field) for key, field in fields.items()]
        parts.append("\n".join([f"# {(model.__doc__ or name).splitlines()[0]}", f"{name}:", *lines, ""]))
    return "\n".join(parts)


def _line(key: str, value: Any, field: FieldInfo) -> str:
    value = as_yaml(value)
    return f"  {key}: {value}  # {field.description}" if field.description else f"  {key}: {value}"


def sync_params(pipeline: Any) -> None:
    """Spell out each section that has untracked keys, where a stage lists it whole or by its first key."""
    stages = pipeline["stages"]
    # The report's methods describe every setting.
    others = [
        key for name in stages if name != "report" for key in stages[name].get("do", stages[name]).get("params", [])
    ]
    stages["report"]["params"][:] = ["report", *(key for key in others if "$" not in key)]
    for stage in stages.values():
        listed = stage.get("do", stage).get("params", [])
        keys: list[str] = []
        for key in listed:
            model = SECTIONS.get(key.partition(".")[0])
            whole = model and key in (model.section, model.tracked_keys()[0])
            keys += model.tracked_keys() if model and whole else [key]
        listed[:] = list(dict.fromkeys(keys))
        if len(listed) > ONE_LINE:
            listed.fa.set_block_style()


def sync_params_file(path: Path, reset: bool) -> None:
    """Write every key with its comment. Values that differ from the defaults stay, unless `reset`."""
    own = {} if reset else read_yaml(path)
    document = (yaml := round_trip_yaml()).load(text := demo_params())
    kept = known_part(own, document) | {key: value for key, value in own.items() if key == "sources"}
    if kept.get("sources", document["sources"]) != document["sources"]:
        document["sources"] = kept["sources"]
    changes = list(assign(document, kept))
    with replacing(path) as partial:
        if changes or document != yaml.load(text):
            yaml.dump(document, partial)
        else:
            partial.write_text(text, encoding="utf-8", newline="\n")
    for change in changes:
        print(f"Kept your value, in place of the default. {change}")


def main() -> None:
    sync_params_file(ROOT / "params.yaml", reset="--reset" in sys.argv)
    yaml = round_trip_yaml()
    yaml.indent(sequence=4, offset=2)
    pipeline = yaml.load(ROOT / "dvc.yaml")
    sync_params(pipeline)
    yaml.dump(pipeline, ROOT / "dvc.yaml")
    (ROOT / "docs").mkdir(exist_ok=True)
    for name, text in reference_pages().items():
        (ROOT / "docs" / name).write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
