import colorsys

import pytest
import torch
from scipy.ndimage import gaussian_filter
from torch.testing import assert_close
from torchvision.transforms.v2 import RandAugment
from torchvision.transforms.v2.functional import adjust_sharpness

from mirnet_core.networks.transforms import random_crops, rotation, warp
from mirnet_core.training.augmentation import COLOUR_OPERATIONS, augment, blur, erase, mix, randaugment, recolour
from mirnet_core.training.settings import AugmentSettings


@pytest.fixture
def images():
    torch.manual_seed(0)
    return torch.rand(64, 3, 20, 20)


def test_mirroring_flips_some_crops_and_leaves_the_rest(images):
    result = augment(images, AugmentSettings())
    flipped, same = ((result == other).flatten(1).all(1) for other in (images.flip(3), images))
    assert (flipped ^ same).all()
    assert 16 < flipped.sum() < 48


def test_a_quarter_turn_matches_torch(images):
    assert_close(warp(images, rotation(torch.full((64,), 90.0))), images.rot90(1, (2, 3)), atol=1e-4, rtol=0)


def test_recolouring_turns_the_hue_and_keeps_black():
    pixels = torch.tensor([[0.8, 0.0], [0.4, 0.0], [0.4, 0.0]]).view(1, 3, 1, 2)
    result = recolour(pixels, *torch.tensor([[1 / 3], [1], [0.5]]))
    assert result[0, :, 0, 0].tolist() == pytest.approx(colorsys.hsv_to_rgb(1 / 3, 0.5, 0.4), abs=1e-6)
    assert result[0, :, 0, 1].tolist() == [0, 0, 0]


def test_each_crop_is_blurred_as_scipy_would(images):
    result = blur(images[:3], torch.tensor([0, 0.03, 0.05]), 0.06)
    for image, blurred, sd in zip(images, result, (0, 0.6, 1.0), strict=False):
        expected = torch.from_numpy(gaussian_filter(image, (0, sd, sd), radius=4))
        assert_close(blurred[:, 4:-4, 4:-4], expected[:, 4:-4, 4:-4])


def test_blur_spares_half_of_the_crops_and_keeps_the_outline_and_the_colour(images):
    settings = AugmentSettings(mirror=False, blur=0.05)
    assert 24 < (augment(images, settings) == images).flatten(1).all(1).sum() < 48
    tongues = images[:, :, :1, :1] * (images[:, :1] > 0.5)
    assert_close(augment(tongues, settings), tongues)


def test_gentle_jitter_moves_colours_less_than_strong(images):
    def moved(hue, other):
        settings = AugmentSettings(mirror=False, hue=hue, saturation=other, value=other)
        return (augment(images, settings) - images).abs().mean()

    assert 0 < moved(0.01, 0.05) < moved(0.1, 0.3) / 4


def test_erasing_fills_one_rectangle_in_its_share_of_the_crops(images):
    erased = (erase(images, 0.5) != images).any(1)
    areas = erased.sum((1, 2))
    assert_close(areas, erased.any(1).sum(1) * erased.any(2).sum(1))
    assert 16 < (areas > 0).sum() < 48
    assert areas.max() <= 0.4 * 400


def test_geometric_randaugment_keeps_colour_and_the_full_set_does_not():
    torch.manual_seed(0)
    plain = torch.tensor([0.8, 0.5, 0.4]).view(1, 3, 1, 1).repeat(64, 1, 21, 21)
    moved, recoloured = (randaugment(plain, 2, 4, geometric_only) for geometric_only in (True, False))
    assert_close(moved[..., 10, 10], plain[..., 10, 10])
    assert (moved == 0).any()
    assert ((recoloured - plain)[..., 10, 10].abs().amax(1) > 0.05).sum() > 10


@pytest.mark.parametrize("cutmix", [0, 1])
def test_mixing_reports_the_true_share_of_each_crop(cutmix):
    torch.manual_seed(0)
    pair, shares = torch.tensor([1.0, 0.0]).view(2, 1, 1, 1).repeat(1, 3, 20, 20), []
    for _ in range(60):
        mixed, own = mix(pair, AugmentSettings(mix=0.5, cutmix=cutmix, mix_alpha=1))
        assert mixed.mean((1, 2, 3)).tolist() == pytest.approx([own, 1 - own], abs=1e-6)
        assert len(mixed[0].unique()) == 1 + (cutmix and own < 1)
        shares.append(own)
    assert min(shares) >= 0.7
    assert 15 < shares.count(1) < 45


def test_the_sharpness_operation_matches_torchvision(images):
    ours = COLOUR_OPERATIONS[-1](images, torch.tensor(-0.5))
    assert_close(ours, adjust_sharpness(images, 1 - 0.9 * 0.5))


def test_randaugment_leaves_its_input_as_it_was(images):
    before = images.clone()
    randaugment(images, 2, 9, geometric_only=False)
    assert images.equal(before)


def test_random_resized_crops_lie_inside_and_keep_their_area_and_ratio():
    torch.manual_seed(0)
    matrices = random_crops(torch.empty(500), 0.2)
    width, height = matrices[:, 0, 0], matrices[:, 1, 1]
    assert (matrices[:, :2].abs().sum(2) <= 1 + 1e-6).all()
    assert [(width * height).quantile(share) for share in (0.0, 0.5, 1.0)] == pytest.approx([0.2, 0.6, 1], abs=0.03)
    assert (width / height).aminmax() == pytest.approx((3 / 4, 4 / 3), abs=0.02)


def test_an_operation_with_a_chance_of_a_half_spares_half_of_the_crops(images):
    spared = (randaugment(images, 1, 9, True, chance=0.5) - images).abs().flatten(1).amax(1) < 1e-4
    assert 20 < spared.sum() < 44


def test_on_torchvisions_scale_a_magnitude_is_a_third_as_strong(images):
    def augmented(**settings):
        torch.manual_seed(0)
        return augment(images, AugmentSettings(randaugment=2, **settings))

    assert_close(augmented(magnitude=9, magnitude_scale=30), augmented(magnitude=3))
    theirs = RandAugment(magnitude=9)._AUGMENTATION_SPACE["Rotate"][0](31, 20, 20)[9]
    assert theirs == pytest.approx(30 * 3 / 10)  # degrees, as in `_geometric`
