"""The scenes that a segmenter trains on, and its second round."""

import numpy as np
import torch

from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.segmentation import synthesis
from mirnet_core.segmentation.settings import SegmenterSettings
from mirnet_core.segmentation.training import train_segmenter
from mirnet_core.segmentation.windows import training_views


def marked():
    """A green block, twice as high as wide, on red."""
    mask = np.zeros((200, 160), bool)
    mask[90:170, 60:100] = True
    return np.where(mask[..., None], (0, 255, 0), (255, 0, 0)).astype(np.uint8), mask


def test_a_scenes_mask_lies_on_its_tongue_however_it_is_turned_or_framed(monkeypatch):
    monkeypatch.setattr(synthesis, "relight", lambda images, draw: images)
    monkeypatch.setattr(synthesis, "stained", lambda photo, tongue, draw: photo)
    torch.manual_seed(0)
    batch = {name: torch.tensor(views) for name, views in training_views([marked()] * 64, 64, 80).items()}
    scenes, truth = synthesis.compose(batch, 64, empty_share=0)
    green, inside = scenes[:, 1] > scenes[:, 0], truth[:, 0] > 0.9
    assert inside.any(2).any(1).all()
    assert green[inside].float().mean() > 0.995
    assert not synthesis.compose(batch, 64, empty_share=1)[1].any()


def test_the_rest_of_a_photo_holds_none_of_its_tongue():
    assert (training_views([marked()] * 20, 20, 40)["rest"] == (255, 0, 0)).all()


def test_a_second_round_trains_on_the_new_photos_and_resumes_to_the_same_weights(tmp_path):
    first, second, third = ((each.photo, each.mask) for each in (draw_photo(0, index, 64) for index in range(3)))
    settings = SegmenterSettings(encoder="test_resnet", channels=8, steps=4, batch_size=2)

    def weights(added, checkpoints):
        out = tmp_path / "out"
        curve = train_segmenter([first], 1, settings, out, None, tmp_path / checkpoints, lambda _: ([added], 1))
        assert [point["epoch"] for point in curve] == [1, 2, 3, 4]
        return (out / "weights.safetensors").read_bytes()

    whole = weights(second, "a")
    (tmp_path / "a/second.pt").unlink()
    assert weights(second, "a") == whole != weights(third, "b")
