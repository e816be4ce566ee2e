"""Every command, flag, setting and Python name of the first release still works. Additions are free."""

import json
from pathlib import Path

import pytest

import mirnet_core
from mirnet_core.experiments.plan import Plan
from mirnet_core.params.nesting import merged
from mirnet_core.params.recipe import load_recipe
from mirnet_core.params.sections import Params
from mirnet_core.settings import read_yaml
from tests.release import interface
from tests.release.interface import flattened

ROOT = Path(__file__).parents[2]
RELEASED = json.loads(Path(__file__).with_name("interface.json").read_bytes())
DEFAULTS = read_yaml(ROOT / "params.yaml")


def assert_accepts_as_much(now, then):
    assert then["required"] or (not now["required"] and now["default"] == then["default"])
    assert now["values"] == then["values"] or (now["values"], then["values"]) == (-1, 1)
    assert not now["choices"] or set() < set(then["choices"]) <= set(now["choices"])


def assert_kept(changes):
    """The settings are accepted, and each has the value that it was given."""
    params = Params.parse(merged(DEFAULTS, changes), "params.yaml").model_dump(mode="json", by_alias=True)
    values, given = dict(flattened(params)), dict(flattened(changes))
    assert {key: values[key] for key in given} == given


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_released_command_takes_its_arguments_and_flags_and_needs_no_more(name):
    now, then = interface.commands()[name], RELEASED["commands"][name]
    for position, argument in enumerate(then["arguments"]):
        assert_accepts_as_much(now["arguments"][position], argument)
    for flag, option in then["options"].items():
        assert_accepts_as_much(now["options"][flag], option)
    added = [each for flag, each in now["options"].items() if flag not in then["options"]]
    assert not any(each["required"] for each in added + now["arguments"][len(then["arguments"]) :])


def test_every_released_key_takes_its_released_default():
    assert_kept(RELEASED["defaults"])
    assert dict(flattened(RELEASED["defaults"])).keys() <= dict(flattened(DEFAULTS)).keys()


@pytest.mark.parametrize("change", RELEASED["changes"], ids=lambda change: "{}={}".format(*[*flattened(change)][-1]))
def test_every_released_choice_is_accepted(change):
    assert_kept(change)


@pytest.mark.parametrize("name", RELEASED["recipes"])
def test_a_released_recipe_works_by_its_name_and_as_a_users_copy(name, tmp_path):
    (copy := tmp_path / "copy.yaml").write_text(json.dumps(RELEASED["recipes"][name]))
    assert_kept(load_recipe(name))
    assert_kept(load_recipe(str(copy)))


@pytest.mark.parametrize("name", RELEASED["plans"])
def test_a_released_plan_has_its_variants_and_valid_settings(name):
    plan, path = Plan.find(name)
    assert set(RELEASED["plans"][name]) <= plan.variants.keys()
    assert len(plan.settings(DEFAULTS, path, ROOT)) > 1


def test_the_stages_and_files_that_a_study_names_are_there():
    assert set(RELEASED["stages"]) <= read_yaml(ROOT / "dvc.yaml")["stages"].keys()
    assert [name for name in RELEASED["files"] if not (ROOT / name).is_file()] == []


def test_the_python_exports_keep_their_members_and_signatures():
    now, then = interface.exports(), RELEASED["exports"]
    for kind in ("names", "properties", "fields"):
        assert set(then[kind]) <= set(now[kind])
    assert issubclass(mirnet_core.MirnetError, Exception)
    for name, parameters in then["methods"].items():
        added = [each for each in now["methods"][name] if each not in parameters]
        assert [each for each in now["methods"][name] if each in parameters] == parameters
        assert all("=" in each and "keyword-only" in each for each in added)
