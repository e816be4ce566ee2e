"""`--labels`, and a study's memory of the columns that it does not predict."""

import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from mirnet_core.cli.main import app
from mirnet_core.datasets.catalogue import covariates
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.source import read_source
from mirnet_core.errors import MirnetError
from mirnet_core.labels.schema import Schema
from mirnet_core.study.study import MARKER
from tests.cli.clinic import mirnet, quicken
from tests.datasets.folders import CLINIC, CRACK, clinic, write_files, write_photos
from tools.sync import default_params

COLUMNS = {
    "crack": CRACK,
    "Colour": ["red", "pale"] * 3,
    "diabetes": ["yes", "no", "no"] * 2,
    "smoking": ["never", "former", "daily"] * 2,
    "BMI": ["21.5", "30.1"] * 3,
}
CHOSEN = {"labels.crack", "colour.pale", "colour.red"}


@pytest.fixture
def add(tmp_path, monkeypatch):
    """Runs `mirnet add` in a bare study. Gives what it printed, the study's labels and the source's covariates."""
    root = tmp_path / "study"
    write_files(root, {"params.yaml": default_params(), MARKER: {"format": 2, "chose_recipe": True}})
    monkeypatch.chdir(root)
    quicken(monkeypatch)

    def run(name, *flags, **columns):
        folder = clinic(tmp_path / name, **COLUMNS | columns) if not (tmp_path / name).exists() else tmp_path / name
        said = CliRunner().invoke(app, ["add", name, str(folder), "--in-place", *flags], catch_exceptions=False).output
        schema = Schema.load(root / "schema.yaml")
        catalogue = read_source(folder, Layout.load(root / f"layouts/{name}.yaml"), schema)
        assert [problem for problem in catalogue.problems if problem.fatal] == []
        return said, set(schema.ids), set(covariates(catalogue.records))

    return run


def test_the_other_columns_become_covariates_here_and_in_later_sources(add):
    assert add("first", "--labels", "Crack, colour")[1:] == (CHOSEN, {"diabetes", "smoking", "BMI"})
    assert add("first")[1] == CHOSEN
    said, labels, kept = add("second", alcohol=CRACK, Colour=["red", "purple"] * 3)
    assert (labels, kept) == (CHOSEN | {"colour.purple"}, {"diabetes", "smoking", "BMI", "alcohol"})
    assert 'does not predict "diabetes", "smoking", "alcohol"' in said
    assert "labels.diabetes" in add("third", "--labels=crack", "--labels=diabetes")[1]


def test_the_choice_can_be_made_afterwards_and_keeps_the_users_comments(add, tmp_path):
    said, labels, _ = add("first")
    assert "labels.diabetes" in labels
    assert 'taken as labels to predict: "diabetes", "smoking"' in said
    layout = tmp_path / "study/layouts/first.yaml"
    layout.write_text(f"# Checked on Monday.\n{layout.read_text()}")
    assert add("first", "--labels=labels.crack,colour")[1:] == (CHOSEN, {"diabetes", "smoking", "BMI"})
    assert layout.read_text().startswith("# Checked on Monday.")


def test_a_label_that_was_removed_by_hand_does_not_come_back(add, tmp_path):
    add("first", spots=[""] * 6)
    layout, schema = tmp_path / "study/layouts/first.yaml", tmp_path / "study/schema.yaml"
    layout.write_text(layout.read_text().replace("  labels.diabetes: diabetes\n", ""))
    schema.write_text(schema.read_text().replace(", diabetes", ""))
    _, labels, kept = add("second", spots=CRACK)
    assert ({label for label in labels if label.startswith("labels.")}, kept) == (
        {"labels.crack", "labels.spots"},
        {"BMI", "diabetes"},
    )


def test_nor_does_it_once_the_studys_copy_has_lost_its_column(started, tmp_path, monkeypatch):
    quicken(monkeypatch)
    monkeypatch.chdir(shutil.copytree(started / "study", tmp_path / "study"))
    mirnet("add", "second", second := clinic(tmp_path / "second", crack=CRACK, spots=CRACK))
    layout, schema = Path("layouts/second.yaml"), Path("schema.yaml")
    layout.write_text(layout.read_text().replace("  labels.spots: spots\n", ""))
    schema.write_text(schema.read_text().replace(", spots", ""))
    mirnet("add", "second", second)
    assert "spots" not in Path("data/raw/second/labels.csv").read_text()
    mirnet("add", "third", clinic(tmp_path / "third", crack=CRACK, spots=CRACK))
    assert Schema.load(schema).ids == ("labels.crack",)


def test_folders_can_be_the_labels_beside_a_table_of_covariates(add, tmp_path):
    write_photos(
        tmp_path / "first", [f"{colour}/{name}" for colour, name in zip(COLUMNS["Colour"], CLINIC, strict=True)]
    )
    write_files(tmp_path / "first", {"t.csv": [["photo", "diabetes"], *zip(CLINIC, COLUMNS["diabetes"], strict=True)]})
    assert add("first", "--labels=class")[1:] == ({"class.pale", "class.red"}, {"diabetes"})


@pytest.mark.parametrize(("word", "why"), [("crak", r'\. These are: "crack", "Colour"'), ("BMI", r" \(measurements")])
def test_a_column_that_is_no_label_is_refused_before_anything_is_written(add, tmp_path, word, why):
    with pytest.raises(MirnetError, match=f'--labels: "{word}" is no column of labels{why}'):
        add("first", "--labels", f"colour,{word}")
    assert {path.name for path in (tmp_path / "study").iterdir()} == {"params.yaml", MARKER}
