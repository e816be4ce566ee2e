"""The settings with which a study fine-tunes a bundle."""

from pathlib import Path

import pytest

from mirnet_core.params.nesting import merged
from mirnet_core.params.recipe import defaults, load_recipe
from mirnet_core.params.sections import Params
from mirnet_core.study import transfer


@pytest.mark.parametrize(
    ("backbone", "recipe", "has_its_rate"),
    [
        ("vit_tiny_patch16_224.augreg_in21k_ft_in1k", "cpu", True),
        ("efficientnet_b0.ra_in1k", "cpu", False),
    ],
)
def test_a_bundle_is_fine_tuned_at_its_networks_rate_and_without_a_download(
    monkeypatch, capsys, backbone, recipe, has_its_rate
):
    monkeypatch.setattr(transfer, "starting_manifest", lambda bundle: None)
    monkeypatch.setattr(transfer, "is_frozen", lambda bundle: False)
    monkeypatch.setattr(transfer, "architecture", lambda bundle: {"backbone": {"name": backbone}, "pretrain": {}})
    start = transfer.Start.of(None, Path("data/imported/theirs"), None)
    params = Params.parse(merged(defaults(), start.recipe), "")
    assert f"follows the recipe {recipe}," in capsys.readouterr().out
    assert params.train.backbone_rate == (load_recipe(recipe)["train"]["backbone_rate"] if has_its_rate else 1)
    assert (params.specialists.count, params.specialists.backbone, params.specialists.colour) == (0, None, True)
