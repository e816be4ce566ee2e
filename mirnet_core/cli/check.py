"""`mirnet check`."""

import json
from pathlib import Path
from typing import Annotated

import typer


def check(
    path: Annotated[Path, typer.Argument(help="The folder of photos.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Read a dataset without training, and list its problems."""
    from ruamel.yaml import YAML

    from mirnet_core.datasets.layout import Layout
    from mirnet_core.datasets.recognise import recognise
    from mirnet_core.datasets.source import read_source
    from mirnet_core.labels.schema import Schema

    draft, yaml = recognise(path, None), YAML(typ="safe")
    found = read_source(path, Layout.parse(yaml.load(draft.layout_yaml), path), Schema.parse(yaml.load(draft.schema_yaml), path))
    result = {
        "photos": len(found.records),
        "masks": int((found.records["mask"] != "").sum()),
        "labels": dict(zip(found.labels.ids, (found.labels.values == 1).sum(0).tolist(), strict=True)),
        "problems": [problem.message for problem in found.problems],
    }
    print(json.dumps(result, indent=2))
    raise typer.Exit(any(problem.fatal for problem in found.problems))
