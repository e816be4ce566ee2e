"""The split that `init` chooses for a small study, and the folders that are too small for any."""

import json

import pytest
from typer.testing import CliRunner

from mirnet_core.cli.main import app
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.source import Listing
from mirnet_core.labels.schema import Schema
from mirnet_core.params.recipe import load_recipe
from mirnet_core.study.checking import would_train_alone
from mirnet_core.study.sizing import suit_split
from mirnet_core.study.study import MARKER, Study
from tests.datasets.folders import write_files, write_photos
from tools.sync import default_params


def study_of(root, photos, **columns):
    """Choosing opens no photo, so they are empty files."""
    rows = [[f"{n}.jpg", n % 2, *(cell(n) for cell in columns.values())] for n in range(photos)]
    layout = {"photos": ".", "tables": ["t.csv"], "labels": {"shape.cracks": "cracks"}}
    layout["columns"] = {key: key for key in ("photo", *columns)}
    write_files(root, {f"mine/{row[0]}": "" for row in rows} | {"mine/t.csv": [["photo", "cracks", *columns], *rows]})
    write_files(root, {"params.yaml": default_params(), "layout.json": layout, MARKER: {"format": 2}})
    write_files(root, {"schema.yaml": "groups: {shape: [cracks]}"})
    with (study := Study(root)).params.editing() as document:
        document.update(schema="schema.yaml", sources={"mine": {"path": "mine", "layout": "layout.json"}})
    return study


@pytest.mark.parametrize(
    ("photos", "columns", "recipe", "expected"),
    [
        (200, {}, {}, (0.25, 5, "all")),
        (1000, {}, {}, (0.1, 1, "first")),
        (1000, {"subject": lambda n: n // 5}, {}, (0.25, 5, "all")),
        (200, {"split": lambda n: "test" if n < 9 else "train"}, {}, (0.1, 5, "all")),
        (200, {"split": lambda n: "val" if n < 9 else "train"}, {}, (0.25, 1, "first")),
        (200, {}, {"split": {"folds": 1}}, (0.25, 1, "first")),
    ],
)
def test_the_split_suits_the_subjects_unless_it_is_given(photos, columns, recipe, expected, tmp_path, capsys):
    with (study := study_of(tmp_path, photos, **columns)).params.editing() as document:
        layout, schema = Layout.load(tmp_path / "layout.json"), Schema.load(tmp_path / "schema.yaml")
        suit_split(document, Listing(tmp_path / "mine", layout, schema).annotations, recipe)
    study.params.use(load_recipe("small"))
    params = study.params.read()
    assert (params["holdout"]["test_share"], params["split"]["folds"], params["bundle"]["runs"]) == expected
    assert ("With 200 labelled subjects" in capsys.readouterr().out) == (expected != (0.1, 1, "first"))


@pytest.mark.parametrize(("column", "cell", "message"), [("subject", "p1", "one subject"), ("split", "test", "every")])
def test_check_refuses_what_holdout_would(column, cell, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_photos(tmp_path, names := [f"{n}.png" for n in range(6)])
    write_files(
        tmp_path, {"t.csv": [["file", column, "cracks"], *([name, cell, n % 2] for n, name in enumerate(names))]}
    )
    result = CliRunner().invoke(app, ["check", ".", "--json"], catch_exceptions=False)
    (error,) = (problem for problem in json.loads(result.stdout)["problems"] if problem.startswith("Error"))
    assert (result.exit_code, message in error) == (1, True)


def test_a_further_source_need_not_be_enough_by_itself(tmp_path, monkeypatch):
    monkeypatch.chdir(study_of(tmp_path, 2).root)
    assert would_train_alone(tmp_path / "mine")
    assert not would_train_alone(tmp_path / "more")
