"""Which recipe a study gets without asking, and what `init` and `use` say of the run ahead."""

import pytest

from mirnet_core.errors import MirnetError
from mirnet_core.labels.schema import BUILT_IN, Schema
from mirnet_core.params.nesting import flattened, merged
from mirnet_core.params.recipe import defaults, load_recipe
from mirnet_core.params.recipes import RECIPES, recipe_for
from mirnet_core.params.sections import Params
from mirnet_core.study import estimate
from mirnet_core.study.outlook import outlook
from mirnet_core.study.sources import name_for
from mirnet_core.study.study import Study
from mirnet_core.training.cost import StepCost
from tests.cli.clinic import mirnet, quicken


def follows(study, recipe):
    return dict(flattened(load_recipe(recipe))).items() <= dict(flattened(study.params.read())).items()


@pytest.fixture
def steady(monkeypatch):
    """A machine on which every network takes a second for a photo."""
    monkeypatch.setattr(estimate._Costs, "_step", lambda *arguments: StepCost(1, 0, 0, 0))


def test_the_recipe_goes_by_the_number_of_labelled_photos():
    assert [recipe_for(count) for count in (0, 999, 1000, 50_000)] == ["few-labels", "few-labels", "cpu", "cpu"]


def test_a_study_with_data_gets_a_real_model_with_drafted_masks_and_colour_correction(clinic, tmp_path):
    params = Params.parse(clinic.params.read(), "")
    assert follows(clinic, "few-labels")
    assert (params.segmenter.model, params.automask.enabled, params.correct.illuminant) == ("deeplab", True, True)
    with clinic.params.editing() as document:
        document["automask"]["enabled"] = False
    mirnet("add", "first", tmp_path / "first")
    assert not clinic.params.read()["automask"]["enabled"]


def test_a_deleted_setting_is_named_and_update_adds_it(clinic, tmp_path):
    with clinic.params.editing() as document:
        del document["segmenter"]["model"]
    for command in (["use", "small"], ["add", "first", tmp_path / "first"]):
        with pytest.raises(MirnetError, match=r"lacks segmenter\.model"):
            mirnet(*command)
    mirnet("update")
    assert "params.yaml now follows" in mirnet("use", "small")


@pytest.mark.parametrize(
    ("folder", "name"), [("clinic2", "clinic2"), ("2024 visits (b)", "visits_b"), ("舌象", "photos")]
)
def test_the_first_source_is_named_after_its_folder(tmp_path, folder, name):
    assert name_for(tmp_path / folder) == name


@pytest.mark.parametrize("own_choice", ["", "recipe", "edit"])
def test_the_first_source_replaces_the_demos_settings_unless_the_user_chose_them(
    started, tmp_path, monkeypatch, own_choice
):
    quicken(monkeypatch)
    mirnet("init", tmp_path, *["--recipe", "small"] * (own_choice == "recipe"))
    monkeypatch.chdir(tmp_path)
    study = Study(tmp_path)
    with study.params.editing() as document:
        document["train"]["epochs"] += own_choice == "edit"
    said = mirnet("add", "first", started / "first", "--in-place")
    assert ("The recipe is few-labels, the best measured for 4 labelled photos" in said) == (not own_choice)
    assert follows(study, "few-labels") == (not own_choice)


def test_use_and_its_help_list_every_recipe_with_its_comment():
    for said in (mirnet("use"), mirnet("use", "--help")):
        lines = dict(line.split(maxsplit=1) for line in said.splitlines() if len(line.split()) > 1)
        for file in RECIPES.glob("*.yaml"):
            assert f"# {lines[file.stem]}" == file.read_text(encoding="utf-8").splitlines()[0]


def test_the_outlook_names_every_download_and_the_whole_runs_time(clinic, steady):
    mirnet("use", "mirnet")
    downloads, time, advice = outlook(clinic)
    for name in ("resnet50.a1_in1k", "google/owlvit-base-patch32 and facebook/sam2.1-hiera-tiny (770 MB)"):
        assert name in downloads
    assert "on 4 photos takes about 4 days" in time  # the segmenter alone sees 10,000 batches of 32
    assert "GPU" in advice


def test_every_fold_seed_and_specialist_counts(steady):
    changes = {
        "split": {"folds": 5, "validation_share": 0.25},
        "train": {"seeds": [0, 1], "epochs": 10},
        "specialists": {"count": 3, "epochs": 2},
        "pretrain": {"epochs": 7},
    }
    params, schema = Params.parse(merged(defaults(), changes), ""), Schema.load(BUILT_IN / "tonguexpert.yaml")
    costs = estimate.estimate(params, schema, estimate.PhotoCounts(labelled=150, unlabelled=50))
    epoch = 90 + 30 / 3  # a run trains on 90 photos, and predicts 30 at a third of the cost
    assert costs["train"].seconds == pytest.approx(5 * 2 * 10 * epoch)
    assert costs["specialists"].seconds == pytest.approx(5 * 2 * 3 * 2 * epoch)
    assert costs["pretrain"].seconds == pytest.approx(7 * 200)


CHAIN = {
    "pretrain": {"weights": "test_vit.r160_in1k", "size": 32},
    "specialists": {"retrain": "fresh", "backbone": "test_resnet.r160_in1k"},
}
FROZEN = {
    "pretrain": {"enabled": False},
    "backbone": {"name": "test_resnet.r160_in1k", "frozen": True},
    "augment": {"mirror": False},
}


@pytest.mark.parametrize(("changes", "stages"), [(CHAIN, ["pretrain", "specialists"]), (FROZEN, ["features"])])
def test_timing_pretrained_networks_downloads_nothing(changes, stages):
    """The hub is offline in tests, so a download would be an error."""
    shared = {
        "segmenter": {"encoder": "test_resnet.r160_in1k", "pretrained": True, "batch_size": 2},
        "head": {"kind": "mlp"},
        "train": {"batch_size": 2},
    }
    params = Params.parse(merged(merged(defaults(), shared), changes), "")
    costs = estimate.estimate(params, Schema.load(BUILT_IN / "tonguexpert.yaml"), estimate.PhotoCounts(100))
    assert all(costs[stage].seconds > 0 for stage in ("segmenter", "train", *stages))
