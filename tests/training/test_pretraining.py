import pytest
import timm
import torch

from mirnet_core.errors import MirnetError
from mirnet_core.networks.backbone_settings import BackboneSettings
from mirnet_core.networks.backbones import Backbone, starting_backbone
from mirnet_core.networks.mae import MaskedAutoencoder, build_vit
from mirnet_core.networks.mae_settings import PretrainSettings, VitShape
from mirnet_core.networks.normalisation import Normalisation
from mirnet_core.networks.transforms import normalise
from mirnet_core.training.pretraining import Reconstruction, pretrain, starting_autoencoder
from tests.training import toys


def loss_of_predicting_zero(seen, normalise_patches):
    """A 4 × 4 crop of four patches. Normalised, the top two are all 1, and the bottom two half 0 and half 4."""
    shape, pixels = VitShape(patch=2, width=4, depth=1, heads=1), torch.zeros(1, 4, 4, 3, dtype=torch.uint8)
    pixels[:, :2], pixels[:, 3] = 51, 204
    autoencoder = MaskedAutoencoder(build_vit(shape, 4), shape, 0.75)
    autoencoder.draw = lambda images: torch.tensor([[seen]])
    for parameter in autoencoder.decoder.pred.parameters():
        parameter.data.zero_()
    objective = Reconstruction(autoencoder, normalise_patches, Normalisation(mean=(0, 0, 0), std=(0.2, 0.2, 0.2)))
    return objective({"pixels": pixels}).item()


def test_the_loss_is_the_mean_squared_error_of_the_hidden_patches_alone():
    assert loss_of_predicting_zero(0, False) == pytest.approx((1 + 8 + 8) / 3)
    assert loss_of_predicting_zero(3, False) == pytest.approx((1 + 1 + 8) / 3)


def test_normalised_patches_have_unit_variance_or_none():
    # Twelve values whose sample variance is 1 have a mean square of 11/12. A flat patch becomes zero.
    assert loss_of_predicting_zero(0, True) == pytest.approx((0 + 11 / 12 + 11 / 12) / 3, abs=1e-5)


def test_the_autoencoder_learns_to_beat_each_colours_mean():
    crops = toys.data().crops
    settings = PretrainSettings(patch=4, width=32, depth=1, heads=2, decoder_width=32, epochs=30, learning_rate=0.01)
    _, curve = pretrain(crops, toys.RUN.fold.train, settings)
    variance = (crops[toys.RUN.fold.train] / 255 / Normalisation().std).var((0, 1, 2)).mean()
    assert curve[-1]["loss"] < 0.8 * variance


@pytest.fixture
def timm_weights(monkeypatch):
    """A pretrained timm model's weights are whatever the seed 7 draws."""

    def load_pretrained(model, *arguments, **options):
        random = torch.Generator().manual_seed(7)
        for name, weight in model.named_parameters():
            if name != "pos_embed":
                weight.data.copy_(0.05 * torch.randn(weight.shape, generator=random))

    monkeypatch.setattr("timm.models._builder.load_pretrained", load_pretrained)


# With a class token, with a register in its place, and with neither.
@pytest.mark.parametrize("name", ["test_vit.r160_in1k", "test_vit2.r160_in1k", "test_vit3.r160_in1k"])
def test_with_every_patch_visible_the_encoder_is_timms_own(name, timm_weights):
    autoencoder = starting_autoencoder(PretrainSettings(weights=name), 32).autoencoder.eval()
    theirs, images = (
        timm.create_model(name, pretrained=True, img_size=32, num_classes=0).eval(),
        torch.rand(2, 3, 32, 32),
    )
    theirs.pos_embed = autoencoder.encoder.pos_embed
    order = torch.tensor([[2, 0, 3, 1]] * 2)
    expected = theirs.forward_features(images)[:, theirs.num_prefix_tokens :][:, order[0]]
    torch.testing.assert_close(autoencoder.encode(images, order)[:, 1:], expected)


def test_fine_tuning_starts_from_the_continued_vit_and_sees_crops_at_its_size(timm_weights, tmp_path):
    settings = PretrainSettings(weights="test_vit.r160_in1k", size=32, epochs=1, batch_size=48, encoder_rate=0.1)
    before = toys.weights(starting_autoencoder(settings, 48).autoencoder)
    model, _ = pretrain(toys.data(48).crops, toys.RUN.fold.train, settings)
    after = toys.weights(model.autoencoder)
    # Adam's first step moves a bias by the rate.
    moved = [(after[name] - before[name]).abs().max().item() for name in ("encoder.norm.bias", "decoder.pred.bias")]
    assert moved == pytest.approx([0.0002, 0.002], rel=0.01)

    model.save_encoder(settings.encoder, tmp_path)
    starting_backbone(BackboneSettings(), 48, tmp_path).save(tmp_path)
    images = torch.rand(2, 3, 48, 48)
    shrunk = torch.nn.functional.interpolate(images, 32, mode="bilinear", antialias=True)
    expected = model.autoencoder.encoder.cpu().forward_features(normalise(shrunk, model.normalisation))
    torch.testing.assert_close(Backbone.load(tmp_path)(images), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"weights": "test_resnet"}, "no plain ViT"), ({"weights": "test_vit", "size": 40}, "multiple of 16, not 40")],
)
def test_an_encoder_that_cannot_be_masked_is_refused(settings, message):
    with pytest.raises(MirnetError, match=message):
        starting_autoencoder(PretrainSettings(**settings), 48, download=False)
