import pytest
import torch

from mirnet_core.networks.mae import MaskedAutoencoder, build_vit
from mirnet_core.networks.mae_settings import PretrainSettings, VitShape
from mirnet_core.networks.normalisation import Normalisation
from mirnet_core.training.pretraining import Reconstruction, pretrain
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
