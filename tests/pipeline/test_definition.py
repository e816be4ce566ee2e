"""dvc.yaml and params.yaml agree with the code. `python -m tools.sync` makes them so."""

import ast
import re
from contextlib import chdir
from functools import cache
from pathlib import Path

import pytest
from dvc.stage.cache import _get_cache_hash

from mirnet_core.errors import MirnetError
from mirnet_core.labels.schema import Schema
from mirnet_core.params.nesting import merged
from mirnet_core.params.no_effect import idle_settings
from mirnet_core.params.recipe import RECIPES, load_recipe
from mirnet_core.params.sections import Params
from mirnet_core.settings import read_yaml
from mirnet_core.study.params_file import ParamsFile
from stages.support.code import Module, code_of
from tools.sync import ROOT, SECTIONS, default_params, demo_params

STAGES = {name: stage.get("do", stage) for name, stage in read_yaml(ROOT / "dvc.yaml")["stages"].items()}


@cache
def direct_imports(file):
    """By a reading of the source that shares nothing with the code stage's."""
    tree = ast.parse((ROOT / file).read_bytes())
    tree.body = [node for node in tree.body if not (isinstance(node, ast.If) and "TYPE_CH" in ast.unparse(node.test))]
    for module in re.findall(r'"(mirnet_core[\w.]+):\w+"', (ROOT / file).read_text(encoding="utf-8")):  # a registry
        tree.body.append(ast.ImportFrom(module, []))
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    modules = {node.module for node in nodes} | {f"{node.module}.{each.name}" for node in nodes for each in node.names}
    return [other for module in modules if (ROOT / (other := module.replace(".", "/") + ".py")).exists()]


def imported_files(file, found):
    if file not in found:
        found.add(file)
        for other in direct_imports(file):
            imported_files(other, found)
    return found


@pytest.fixture(scope="module")
def notes():
    with chdir(ROOT):
        return code_of(list(STAGES))


@pytest.mark.parametrize("name", sorted(STAGES.keys() - {"code"}))
def test_a_stage_depends_on_exactly_the_code_that_it_imports(name, notes):
    assert f"data/code/{name}.json" in STAGES[name]["deps"]
    listed = {file for file in notes[name] if "__init__" not in file}
    assert listed == imported_files(f"stages/{name}.py", imported_files("stages/__init__.py", set())) - {
        "stages/__init__.py"
    }


def test_the_pipeline_is_short_and_says_what_each_stage_does():
    assert len((ROOT / "dvc.yaml").read_bytes().splitlines()) < 700
    assert [name for name, stage in STAGES.items() if not stage.get("desc")] == []


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("# A comment.", "# Another one,\n# on two lines.", True),
        ('"""A docstring."""', '"""Reworded."""', True),
        ('"""A docstring."""', "", True),
        ("passes over the crops", "how long to train", True),
        ("Field(3,", "Field(\n3,", True),
        ("Field(3,", "Field(4,", False),
        ("'text'", "'other text'", False),
        ("import os", "import sys", False),
    ],
)
def test_a_digest_follows_the_code_and_not_its_prose(old, new, same, tmp_path):
    source = """import os
# A comment.
class Settings:
    \"""A docstring.\"""
    epochs: int = Field(3, description="passes over the crops")
    name = 'text'
"""
    assert old in source
    (tmp_path / "old.py").write_text(source)
    (tmp_path / "new.py").write_text(source.replace(old, new))
    assert (Module.read(tmp_path / "old.py").digest == Module.read(tmp_path / "new.py").digest) == same


def test_only_evaluate_and_report_depend_on_the_test_pack():
    readers = {name for name, stage in STAGES.items() if any(dep.startswith("data/test") for dep in stage["deps"])}
    assert readers == {"evaluate", "report"}


def test_only_the_report_reads_the_measurements_since_they_include_the_test_photos():
    (table,) = map(Path, STAGES["measure"]["outs"])
    assert [name for name, stage in STAGES.items() if any(map(table.is_relative_to, stage["deps"]))] == ["report"]


def test_every_setting_is_listed_by_a_stage_but_those_that_change_no_result():
    listed = {key for stage in STAGES.values() for key in stage.get("params", [])}
    keys = [(name, f"{name}.{key}") for name, model in SECTIONS.items() for key in model.model_fields]
    unlisted = {key for name, key in keys if not {name, key} & listed}
    assert unlisted == {
        "pretrain.checkpoint_every",
        "train.checkpoint_every",
        "distributed.address",
        "distributed.port",
    }


@pytest.mark.parametrize("name", STAGES)
def test_dvcs_run_cache_tells_apart_every_setting_that_a_stage_lists(name):
    """It leaves some names out of its key, at any depth."""
    for section in SECTIONS.keys() & STAGES[name].get("params", []):
        for key in SECTIONS[section].model_fields:
            first, second = ({"params": {"params.yaml": {section: {key: value}}}} for value in (1, 2))
            assert _get_cache_hash(first, key=True) != _get_cache_hash(second, key=True), f"{section}.{key}"


@pytest.mark.parametrize(
    ("code", "spared"),
    [
        ("networks/head_settings.py", ["segmenter", "pretrain", "features"]),
        ("networks/mirnet.py", ["segmenter", "pretrain", "features"]),
        ("networks/backbone_settings.py", ["segmenter", "pretrain"]),
        ("networks/mae_settings.py", ["segmenter"]),
        ("training/losses.py", ["segmenter", "pretrain", "features"]),
        ("training/specialists.py", ["segmenter", "pretrain", "features", "train"]),
        ("training/selection.py", ["segmenter", "pretrain", "features", "train", "specialists"]),
        ("datasets/tables.py", ["segmenter", "masks", "pretrain", "features", "train", "specialists"]),
    ],
)
def test_an_edit_of_code_spares_the_costly_stages_that_it_cannot_change(code, spared, notes):
    assert (ROOT / "mirnet_core" / code).exists()
    assert [name for name in spared if f"mirnet_core/{code}" in notes[name]] == []


def test_params_yaml_holds_the_demos_settings_with_their_comments():
    assert (ROOT / "params.yaml").read_text(encoding="utf-8") == demo_params()


def params_with(recipe, folder):
    (folder / "params.yaml").write_text(default_params(), encoding="utf-8")
    (file := ParamsFile(folder / "params.yaml")).use(recipe)
    params = Params.parse(file.read(), "params.yaml")
    return params, Schema.load(ROOT / Path(params.label_schema))


@pytest.mark.parametrize("name", [path.stem for path in sorted(RECIPES.glob("*.yaml"))])
def test_a_recipe_sets_nothing_that_has_no_effect(name, tmp_path):
    assert [line for line in idle_settings(*params_with(load_recipe(name), tmp_path)) if "exclusive" not in line] == []


def test_a_setting_without_effect_is_named(tmp_path):
    (message,) = idle_settings(*params_with({"strategies": {"temperature": 2}}, tmp_path))
    assert message == "strategies.temperature has no effect, because strategies.teacher is not set."


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"backbone": {"frozen": True}}, "cannot be augmented. Switch off augment.mirror"),
        ({"backbone": {"frozen": True}, "augment": {"mirror": False}, "tta": {"views": 3}}, "tta.views needs"),
        ({"backbone": {"name": "resnet18"}}, "never reads the pretrained encoder"),
        ({"crop": {"size": 60}}, "must be a multiple of pretrain.patch"),
        ({"objective": {"ldam": 0.5}}, "needs head.softmax and head.cosine"),
        ({"train": {"accumulate": 20}}, "must give two crops to each part"),
    ],
)
def test_settings_that_conflict_are_refused(change, message, tmp_path):
    with pytest.raises(MirnetError, match=message):
        params_with(change, tmp_path)


def test_a_recipe_that_extends_cpu_and_freezes_it_need_not_know_of_blur(tmp_path):
    augment = {"mirror": False, "rotate": 0, "zoom": 0, "blur": 0.01}
    recipe = merged(load_recipe("cpu"), {"backbone": {"frozen": True}, "augment": augment})
    assert "augment.blur has no effect, because backbone.frozen is true." in idle_settings(
        *params_with(recipe, tmp_path)
    )
