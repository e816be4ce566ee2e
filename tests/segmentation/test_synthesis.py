"""The scenes that a segmenter trains on."""

import numpy as np
import torch

from mirnet_core.segmentation import synthesis
from mirnet_core.segmentation.settings import SegmenterSettings
from mirnet_core.segmentation.training import scene_sizes
from mirnet_core.segmentation.windows import training_views


def marked():
    """A green block, twice as high as wide, on red."""
    mask = np.zeros((200, 160), bool)
    mask[90:170, 60:100] = True
    return np.where(mask[..., None], (0, 255, 0), (255, 0, 0)).astype(np.uint8), mask


def plain_scenes(monkeypatch, example, **options):
    for painter in ("relight", "coated", "cracked", "shadowed"):
        monkeypatch.setattr(synthesis, painter, lambda images, *_: images)
    torch.manual_seed(0)
    batch = {name: torch.tensor(views) for name, views in training_views([example] * 64, 64, 80).items()}
    return synthesis.compose(batch, 64, **options)


def test_a_scenes_mask_lies_on_its_tongue_however_it_is_turned_or_framed(monkeypatch):
    scenes, truth, _ = plain_scenes(monkeypatch, marked(), empty_share=0)
    green, inside = scenes[:, 1] > scenes[:, 0], truth[:, 0] > 0.9
    assert inside.any(2).any(1).all()
    assert green[inside].float().mean() > 0.995
    assert not plain_scenes(monkeypatch, marked(), empty_share=1).masks.any()


def test_the_rest_of_a_photo_holds_none_of_its_tongue():
    assert (training_views([marked()] * 20, 20, 40)["rest"] == (255, 0, 0)).all()


def test_a_scenes_turns_set_its_tongue_upright(monkeypatch):
    photo, mask = marked()
    photo[130:][mask[130:]] = 0, 255, 255  # the tip
    scenes = plain_scenes(monkeypatch, (photo, mask), difficulty=1, empty_share=0)
    downwards = []
    for image, inside, turns in zip(*scenes, strict=True):
        blue, inside = np.rot90(image[2] > image[1] / 2, turns), np.rot90(inside[0] > 0.9, turns)
        if (inside & blue).any() and (inside & ~blue).any():
            down, across = np.argwhere(inside & blue).mean(0) - np.argwhere(inside & ~blue).mean(0)
            downwards.append(down > abs(across))
    assert set(scenes.turns.tolist()) == {0, 1, 2, 3}
    assert np.mean(downwards) > 0.9


def test_scenes_grow_to_the_networks_size():
    sizes = scene_sizes(SegmenterSettings(size=128, steps=1000))
    assert (sizes[0], sizes[-1], sizes) == (64, 128, sorted(sizes))
    assert scene_sizes(SegmenterSettings(size=128, steps=1)) == [128]
