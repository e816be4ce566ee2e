"""The commands, flags, recipes, choices and Python names that a release's manual showed. Anything else may change."""

import dataclasses
import inspect
from pathlib import Path

import pytest
import typer.main

import mirnet_core
from mirnet_core.cli.main import app
from mirnet_core.params.nesting import flattened, merged, nested
from mirnet_core.params.recipe import load_recipe
from mirnet_core.params.sections import Params
from mirnet_core.settings import read_yaml

ROOT = Path(__file__).parents[2]
READING = "--ignore --tongue --unknown --read-as"
COMMANDS = {
    "init": f"--data --recipe --from --label-map --labels --in-place {READING}",
    "use": "--from --label-map",
    "add": f"--role --labels --in-place --append --force {READING}",
    "update": "--force",
    "check": f"--json {READING}",
    "ablate": "--out --adopt --force",
    "compare": "--json",
    "reproduce": "--budget --dry-run",
    "predict": "--out --masks --explain --force",
    "segment": "--out --force",
    "measure": "--out --force",
    "evaluate": f"--out --label-map --predictions --force {READING}",
    "export": "--out",
    "serve": "--port",
    "review": "--port",
    "doctor": "",
}
RECIPES = """
    small cpu frozen mirnet mirnet-published convnext convnext-13 dinov2-lora
    densenet121 c-gmvae faster-rcnn if-rcnet lgan-like yolo12-cls
"""
CHOICES = {
    "loss": "asl bce plain-bce focal",
    "segmenter.model": "deeplab yolo none",
    "pretrain.photos": "all unlabelled",
    "head.kind": "graph mlp regions linear queries ml-decoder c-gmvae lgan",
    "head.nodes": "queries shared",
    "objective.prior_form": "bernoulli printed",
    "train.optimiser": "adamw sgd",
    "specialists.by": "group label average",
    "specialists.retrain": "head whole fresh",
    "decide.thresholds": "expected search half",
    "bundle.runs": "first all",
}
STAGES = """
    settings demo ingest holdout split automask segmenter masks correct crop measure graph pretrain features teacher
    train specialists decide validate suspects bundle evaluate report
"""
LAYOUTS = "demo demo_unlabelled tongueatlas tonguedx tonguexpert tonguexpert-manual"
SCHEMAS = "tongueatlas tonguedx tonguexpert"


@pytest.mark.parametrize("name", COMMANDS)
def test_a_released_command_takes_its_flags(name):
    command = typer.main.get_command(app).commands[name]
    assert set(COMMANDS[name].split()) <= {flag for parameter in command.params for flag in parameter.opts}


def test_the_released_recipes_and_choices_are_accepted():
    defaults = read_yaml(ROOT / "params.yaml")
    choices = [nested({key: choice}) for key, words in CHOICES.items() for choice in words.split()]
    for changes in [*choices, *map(load_recipe, RECIPES.split())]:
        params = Params.parse(merged(defaults, changes), "params.yaml").model_dump(mode="json", by_alias=True)
        values = dict(flattened(params))
        assert [key for key, value in flattened(changes) if values[key] != value] == []


def test_the_stages_and_files_that_a_study_names_are_there():
    assert set(STAGES.split()) <= read_yaml(ROOT / "dvc.yaml")["stages"].keys()
    for folder, names in (("datasets/layouts", LAYOUTS), ("labels/schemas", SCHEMAS)):
        assert set(names.split()) <= {path.stem for path in (ROOT / "mirnet_core" / folder).glob("*.yaml")}


def test_the_python_names_are_there():
    assert {"Predictor", "Prediction", "MirnetError", "MIRNet", "MIRNetLoss", "load_model"} <= set(mirnet_core.__all__)
    shown = {"status", "labels", "probabilities", "uncertain", "warnings", "mask", "crop", "evidence"}
    assert shown <= {field.name for field in dataclasses.fields(mirnet_core.Prediction)}
    assert callable(mirnet_core.Prediction.as_row)
    assert "explain" in inspect.signature(mirnet_core.Predictor.predict_many).parameters
