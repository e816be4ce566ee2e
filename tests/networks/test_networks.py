"""Backbones, the other heads, the autoencoder, and ensembles."""

from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mirnet_core.errors import MirnetError
from mirnet_core.networks.backbone_settings import BackboneSettings, BackboneSpec
from mirnet_core.networks.backbones import Backbone, starting_backbone
from mirnet_core.networks.ensemble import Ensemble, EnsembleSpec
from mirnet_core.networks.head_settings import HeadSettings, HeadSpec
from mirnet_core.networks.heads import MlpHead
from mirnet_core.networks.mae import MaskedAutoencoder, build_vit
from mirnet_core.networks.mae_settings import VitShape
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.networks.zones import ZoneAttention, cut_zones

SHAPE = VitShape(patch=4, width=16, depth=2, heads=2)


@pytest.mark.parametrize(
    ("name", "size", "tokens", "width"),
    [
        ("resnet50", 64, 2 * 2, 2048),
        ("densenet121", 64, 2 * 2, 1024),
        ("convnext_tiny", 64, 2 * 2, 768),
        ("convnext_small.fb_in22k_ft_in1k", 64, 2 * 2, 768),
        ("tf_efficientnetv2_s.in21k_ft_in1k", 64, 2 * 2, 1280),
        ("swin_tiny_patch4_window7_224.ms_in22k_ft_in1k", 320, 10 * 10, 768),
        ("vit_small_patch14_dinov2", 56, 4 * 4, 384),
    ],
)
def test_each_published_backbone_gives_a_summary_and_a_token_per_patch(name, size, tokens, width):
    with torch.no_grad():
        output = Backbone(BackboneSpec(name=name, size=size)).eval()(torch.rand(1, 3, size, size))
    assert output.shape == (1, 1 + tokens, width)
    assert output.isfinite().all()


@pytest.mark.parametrize(
    ("spec", "frozen", "trained"),
    [
        (BackboneSpec(name="resnet10t", size=32), ("conv1", "bn1", "layer1"), "layer2"),
        (BackboneSpec(name="convnext_atto", size=32), ("stem", "stages.0"), "stages.1"),
        (
            BackboneSpec(name="mae", size=16, vit=SHAPE),
            ("cls_token", "pos_embed", "patch_embed", "blocks.0"),
            "blocks.1",
        ),
    ],
)
def test_freezing_one_stage_keeps_it_and_the_stem(spec, frozen, trained):
    backbone = Backbone(spec)
    backbone.freeze_stages(1)
    learning = {name: parameter.requires_grad for name, parameter in backbone.network.named_parameters()}
    assert learning == {name: not name.startswith(frozen) for name in learning}
    assert any(name.startswith(trained) for name in learning)


def test_a_failed_download_is_an_error_and_never_a_random_start(tmp_path):
    with pytest.raises(MirnetError, match="could not get the pretrained weights"):
        starting_backbone(BackboneSettings(name="test_resnet.r160_in1k"), 32, tmp_path)


def test_a_misspelt_backbone_gets_a_suggestion(tmp_path):
    with pytest.raises(MirnetError, match='Did you mean "densenet121"'):
        starting_backbone(BackboneSettings(name="densnet121"), 32, tmp_path)


def test_a_region_branch_sees_its_own_zone_alone():
    backbone = Backbone(BackboneSpec(name="mae", size=24, vit=SHAPE, branches="test_resnet")).eval()
    images = torch.rand(1, 3, 24, 24).repeat(2, 1, 1, 1)
    images[1, :, 16:] = 0  # the tip
    first, second = backbone(images)[:, 0, SHAPE.width :].unflatten(1, (5, -1))
    assert ((first - second).abs().amax(1) > 1e-6).tolist() == [False, False, False, False, True]


def test_zone_attention_is_a_weighted_mean_of_the_zones():
    grid = torch.arange(9.0).view(1, 1, 3, 3)
    assert [zone.mean().item() for zone in cut_zones(grid)] == [1, 3, 4, 5, 7]
    pooling, tokens = ZoneAttention(1), torch.arange(-1.0, 9).view(1, 10, 1)
    pooling.score = nn.Identity()
    means = torch.tensor([1.0, 3, 4, 5, 7])
    assert_close(pooling(tokens)[0, 0], means.softmax(0) @ means)


def head(**settings):
    settings = HeadSettings(kind="mlp", softmax=True, **settings)
    return MlpHead(
        HeadSpec(settings=settings, labels=4, features=6, colour_statistics=0, softmax_groups=[[0, 1, 3]])
    ).eval()


def test_an_exclusive_group_shares_a_softmax_and_other_labels_keep_their_sigmoid():
    model, tokens, colours = head(), torch.randn(5, 2, 6), torch.zeros(5, 0)
    scores, probabilities = (
        model.output(model.hidden(tokens[:, 0])),
        MIRNet.of(None, model).classify(tokens, colours).logits.sigmoid(),
    )
    assert_close(probabilities[:, [0, 1, 3]], scores[:, [0, 1, 3]].softmax(1))
    assert_close(probabilities[:, 2], scores[:, 2].sigmoid())


def test_cosine_scores_are_thirty_cosines():
    network, tokens = head(cosine=True), torch.randn(5, 2, 6)
    cosines = nn.functional.cosine_similarity(network.hidden(tokens[:, 0]), network.output.weight[:1])
    assert_close(network.score(network.hidden(tokens[:, 0]), tokens)[:, 0], 30 * cosines)


def test_the_autoencoder_sees_nothing_of_the_hidden_patches():
    torch.manual_seed(0)
    model, images = MaskedAutoencoder(build_vit(SHAPE, 16), SHAPE, mask_ratio=0.75), torch.rand(3, 3, 16, 16)
    predicted, hidden = model(images, seen := model.draw(images))
    assert hidden.sum(1).tolist() == [12, 12, 12]
    patches = model.to_patches(images)
    assert_close(model.to_images(patches), images)
    assert_close(model(model.to_images(patches * ~hidden[..., None]), seen)[0], predicted)
    assert not torch.allclose(model(model.to_images(patches * hidden[..., None]), seen)[0], predicted)


def test_a_specialist_answers_for_its_own_labels_alone():
    spec, others = EnsembleSpec(specialists=[[0, 1], [3]]), [torch.ones(1, 4), 2 * torch.ones(1, 4)]
    assert spec.combine(torch.zeros(1, 4), others, torch.zeros(1, 0)).tolist() == [[1, 1, 0, 2]]


def test_averaging_takes_the_mean_of_probabilities():
    first, second = torch.tensor([[0.9, 0.2]]).logit(), torch.tensor([[0.5, 0.4]]).logit()
    mean = EnsembleSpec(averaged=True).combine(first, [second], torch.zeros(1, 0)).sigmoid()
    assert_close(mean, torch.tensor([[0.7, 0.3]]))


class Probe(nn.Module):
    """Its three logits are the middle pixel, the same again, and a pixel left of the middle."""

    def forward(self, images):
        return images[:, None, 0, 20, [20, 20, 15]]


def test_views_are_averaged_and_colour_labels_skip_the_brighter_one():
    classifier = MIRNet.of(None, head())
    classifier.backbone, classifier.classify = Probe(), lambda tokens, colours: SimpleNamespace(logits=tokens[:, 0])
    pixels = torch.full((1, 41, 41, 3), 102, dtype=torch.uint8)  # 0.4
    pixels[:, :, :18] = 0

    def logits(views):
        ensemble = Ensemble(classifier, [], EnsembleSpec(views=views, colour_columns=[0]))
        return ensemble({"pixels": pixels, "colours": torch.zeros(1, 0)})[0][0, 1].tolist()

    assert logits(1) == pytest.approx([0.4, 0.4, 0])
    assert logits(3) == pytest.approx([0.4, 0.4, 0.4 / 3])
    assert logits(5) == pytest.approx([0.4, (4 * 0.4 + 0.42) / 5, 0.4 / 5])


def test_textures_are_the_mean_of_the_last_stage_but_one():
    backbone, seen = Backbone(BackboneSpec(name="test_resnet", size=64)).eval(), []
    backbone.network.layer3.register_forward_hook(lambda module, inputs, output: seen.append(output))
    assert_close(backbone.textures(torch.rand(2, 3, 64, 64)), seen[0].mean((2, 3)))


@pytest.mark.parametrize(("size", "warned"), [(32, False), (40, True)])
def test_pixels_that_fill_no_patch_are_warned_of(size, warned, capsys):
    starting_backbone(BackboneSettings(name="test_vit", weights="random"), size)
    assert ("never sees the last 8 rows and columns of a crop. Use 32 or 48." in capsys.readouterr().err) == warned


@pytest.mark.parametrize(("name", "warned"), [("test_efficientnet", False), ("densenet121", True)])
def test_a_backbone_without_stochastic_depth_is_built_with_a_warning(name, warned, capsys):
    backbone = starting_backbone(BackboneSettings(name=name, weights="random"), 32, drop_path=0.1)
    assert ("train.drop_path has no effect" in capsys.readouterr().err) == warned
    assert any(getattr(layer, "drop_prob", 0) for layer in backbone.modules()) != warned
