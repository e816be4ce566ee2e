"""A study that is fine-tuned from a bundle."""

import json

import pytest
import torch
from safetensors.torch import load_file

from mirnet_core.errors import MirnetError
from mirnet_core.inference.transfer import check_architecture
from mirnet_core.params.nesting import merged
from mirnet_core.settings import read_yaml
from mirnet_core.study.transfer import Start, _nearest_recipe
from tests.studies import LABELS

RUN = "classifiers/fold0-seed0"


def test_training_starts_from_the_bundles_weights_which_dvc_keeps(study, finished, tmp_path):
    """The stages run without DVC, and on the study's own crops, which spares the time of the others."""
    (tmp_path / "still.yaml").write_text(json.dumps({"train": {"epochs": 1, "learning_rate": 1e-9}}))
    flags = "--from", finished.bundle, "--label-map", tmp_path / "map.yaml"
    (tmp_path / "map.yaml").write_text("shape.spots: craks")
    assert 'Did you mean "cracks"' in study.run("mirnet", "use", *flags, fails=True)
    assert not study.run("git", "status", "--porcelain")
    (tmp_path / "map.yaml").write_text("shape.spots: shape.cracks\nshape.cracks:")
    assert "5 of 6 labels match" in study.run("mirnet", "use", tmp_path / "still.yaml", *flags)
    staged = study.run("git", "add", "--all", "--dry-run", "data/imported").splitlines()
    assert sorted(line.rpartition(".")[2] for line in staged) == ["dvc'", "gitignore'", "yaml'"]

    output = "".join(
        study.run("python", "-m", f"stages.{name}") for name in ("imports", "holdout", "pretrain", "train")
    )
    assert "kept out of the validation scores" in output
    assert "test scores" not in output
    own, other = (
        load_file(folder / RUN / "backbone.safetensors") | load_file(folder / RUN / "head.safetensors")
        for folder in (study.root / "models", finished.bundle)
    )
    spots, cracks = LABELS.index("shape.spots"), LABELS.index("shape.cracks")
    for name in ("bias", "network.output.weight"):
        assert not torch.allclose(own[name][cracks], other[name][cracks], atol=1e-5)
        other[name][spots], other[name][cracks] = other[name][cracks].clone(), own[name][cracks]
    torch.testing.assert_close(own, other)


def test_a_backbone_that_is_not_the_bundles_is_refused(finished):
    params = merged(read_yaml(finished.root / "params.yaml"), Start.of(None, finished.bundle, None).recipe)
    check_architecture(params, finished.bundle)
    with pytest.raises(MirnetError, match=r"backbone.name is resnet18 here and mae in the bundle.*mirnet use --from"):
        check_architecture(merged(params, {"backbone": {"name": "resnet18"}}), finished.bundle)


@pytest.mark.parametrize(
    ("backbone", "width", "frozen", "recipe"),
    [
        ("mae", 96, False, "small"),
        ("mae", 768, False, "mirnet"),
        ("vit_small_patch14_dinov2", 0, True, "frozen"),
        ("efficientnet_b0.ra_in1k", 0, False, "cpu"),
        ("resnet18.a1_in1k", 0, False, "cpu"),
        ("resnet18.a1_in1k", 0, True, "frozen"),
        ("resnet50.a1_in1k", 0, False, "cpu"),
    ],
)
def test_a_bundle_gets_a_recipe_that_can_train_its_backbone(backbone, width, frozen, recipe):
    assert _nearest_recipe({"backbone": {"name": backbone}, "pretrain": {"width": width}}, frozen) == recipe
