"""Published weights, served from a folder in place of the hub, give what their own library gives."""

import json

import numpy as np
import pytest
import timm
import torch
import transformers
from safetensors.torch import save_file
from torch.testing import assert_close

from mirnet_core.errors import MirnetError
from mirnet_core.networks.backbone_settings import BackboneSettings
from mirnet_core.networks.backbones import Backbone, starting_backbone
from mirnet_core.networks.mae import MaskedAutoencoder, build_vit
from mirnet_core.networks.mae_settings import PretrainSettings
from mirnet_core.networks.weights import download_vit
from mirnet_core.segmentation.building import load_network
from mirnet_core.segmentation.settings import SegmenterSettings
from mirnet_core.segmentation.training import train_segmenter
from mirnet_core.training.pretraining import pretrain

MEAN, STD = [0.3, 0.5, 0.7], [0.5, 0.4, 0.3]
VIT = {"hidden_size": 64, "num_hidden_layers": 6, "num_attention_heads": 2, "layer_norm_eps": 1e-6, "image_size": 32}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Publishes a transformers model as own/model. timm's own weights are whatever the seed 7 draws."""

    def publish(model):
        torch.manual_seed(0)
        for parameter in model.parameters():
            parameter.data += 0.05 * torch.randn_like(parameter)  # no two biases or scales alike
        model.save_pretrained(tmp_path / "own/model")
        config = {"image_mean": MEAN, "image_std": STD}
        (tmp_path / "own/model/preprocessor_config.json").write_text(json.dumps(config))
        return model.eval()

    def load_pretrained(network, **_):
        for parameter in network.parameters():
            parameter.data.copy_(0.1 * torch.randn(parameter.shape, generator=torch.Generator().manual_seed(7)))

    monkeypatch.setattr("mirnet_core.networks.weights.hub_file", lambda name, file: tmp_path / name / file)
    monkeypatch.setattr("timm.models._builder.load_pretrained", load_pretrained)
    return publish


def normalised(images, mean=MEAN, std=STD):
    return (images - torch.tensor(mean).view(3, 1, 1)) / torch.tensor(std).view(3, 1, 1)


def test_a_hub_vit_gives_the_tokens_that_transformers_gives_also_after_saving(hub, tmp_path):
    config = transformers.ViTConfig(**VIT, intermediate_size=192)
    theirs, images = hub(transformers.ViTForImageClassification(config)).vit, torch.rand(2, 3, 32, 32)
    starting_backbone(BackboneSettings(name="test_vit", weights="own/model"), 32).save(tmp_path)
    assert_close(Backbone.load(tmp_path)(images), theirs(normalised(images)).last_hidden_state, atol=1e-4, rtol=0)


def test_a_hub_vit_with_other_attention_heads_is_refused(hub):
    config = transformers.ViTConfig(**VIT | {"num_attention_heads": 4}, intermediate_size=192)
    hub(transformers.ViTForImageClassification(config))
    with pytest.raises(MirnetError, match="has 4 attention heads, and test_vit has not"):
        starting_backbone(BackboneSettings(name="test_vit", weights="own/model"), 32)


def test_a_vit_with_registers_and_no_class_token_is_read_by_the_mean_of_its_patches(tmp_path):
    starting_backbone(BackboneSettings(name="test_vit2", weights="random"), 32).save(tmp_path)
    ours, images = Backbone.load(tmp_path), torch.rand(2, 3, 32, 32)
    assert ours.network.cls_token is None
    assert ours.network.num_reg_tokens
    assert_close(ours(images)[:, 0], ours(images)[:, 1:].mean(1))


def test_a_hub_dinov2_keeps_its_layer_scales(hub):
    theirs = hub(transformers.Dinov2Model(transformers.Dinov2Config(**VIT, patch_size=16)))
    ours = timm.create_model("vit_small_patch14_dinov2", patch_size=16, img_size=32, embed_dim=64, depth=6, num_heads=2)
    ours.load_state_dict(timm.models.vision_transformer.checkpoint_filter_fn(download_vit("own/model")[0], ours))
    images = torch.rand(2, 3, 32, 32)
    assert_close(ours.eval().forward_features(images), theirs(images).last_hidden_state, atol=1e-4, rtol=0)


def test_a_repository_in_timms_format_gives_its_own_normalisation(hub, tmp_path):
    (folder := tmp_path / "own/timm").mkdir(parents=True)
    theirs, images = timm.create_model("test_vit", img_size=32).eval(), torch.rand(2, 3, 32, 32)
    save_file(theirs.state_dict(), folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"pretrained_cfg": {"mean": MEAN, "std": STD}}))
    ours = starting_backbone(BackboneSettings(name="test_vit", weights="own/timm"), 32).eval()
    assert_close(ours(images), theirs.forward_features(normalised(images)))


def test_a_hub_autoencoder_predicts_the_pixels_that_transformers_predicts(hub):
    decoder = {"decoder_hidden_size": 32, "decoder_num_hidden_layers": 1, "decoder_num_attention_heads": 2}
    config = transformers.ViTMAEConfig(
        **VIT, **decoder, intermediate_size=256, decoder_intermediate_size=128, patch_size=8
    )
    theirs, images, noise = hub(transformers.ViTMAEForPreTraining(config)), torch.rand(2, 3, 32, 32), torch.rand(2, 16)
    settings = PretrainSettings(weights="own/model", width=64, depth=6, heads=2, decoder_width=32, epochs=1)
    ours = MaskedAutoencoder(build_vit(settings.encoder, 32), settings.decoder, 0.75).eval()
    ours.load_published(download_vit("own/model")[0])
    assert_close(ours(images, noise.argsort(1)[:, :4])[0], theirs(images, noise=noise).logits, atol=1e-4, rtol=0)

    crops = np.zeros((2, 32, 32, 3), np.uint8)
    assert list(pretrain(crops, np.arange(2), settings)[0].normalisation.mean) == MEAN
    with pytest.raises(MirnetError, match="does not fit this section's patch"):
        pretrain(crops, np.arange(2), settings.model_copy(update={"depth": 2}))
    with pytest.raises(MirnetError, match=r"pretrain\.heads: .* has 2"):
        pretrain(crops, np.arange(2), settings.model_copy(update={"heads": 4}))


def test_timms_weights_get_the_normalisation_that_they_were_trained_with(hub, tmp_path):
    starting_backbone(BackboneSettings(name="test_vit.r160_in1k"), 32).save(tmp_path)
    ours, images = Backbone.load(tmp_path), torch.rand(2, 3, 32, 32)
    assert_close(ours(images), ours.network.forward_features(2 * images - 1))


def test_zone_branches_start_from_timms_weights_beside_a_hub_backbone(hub):
    hub(transformers.ViTForImageClassification(transformers.ViTConfig(**VIT, intermediate_size=192)))
    ours = starting_backbone(BackboneSettings(name="test_vit", weights="own/model", branches="test_resnet"), 32).eval()
    published, images = (
        timm.create_model("test_resnet", pretrained=True, num_classes=0).eval(),
        torch.rand(1, 3, 96, 96),
    )
    assert all(branch.conv1[0].weight.equal(published.conv1[0].weight) for branch in ours.branches)
    grey = torch.full_like(images, 0.9)
    assert_close(ours(grey[..., :32, :32])[:, 0, -96:], published(2 * grey - 1))


def test_a_segmenter_keeps_its_pretrained_encoders_normalisation(hub, tmp_path):
    settings = SegmenterSettings(encoder="test_resnet", pretrained=True, channels=8, steps=1, batch_size=2)
    train_segmenter([(np.full((64, 64, 3), 99, np.uint8), np.pad(np.ones((32, 32), bool), 16))], 1, settings, tmp_path)
    network, seen = load_network(tmp_path).cpu(), []
    network.deeplab.encoder.register_forward_pre_hook(lambda layer, inputs: seen.extend(inputs))
    network(torch.full((1, 3, 64, 64), 0.5))
    assert seen[0].abs().max() < 1e-5
