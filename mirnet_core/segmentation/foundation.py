"""The foundation models that need no training: OWL-ViT finds what a text names, and SAM 2.1 outlines it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from transformers import AutoTokenizer, OwlViTForObjectDetection, Sam2Config, Sam2Model, logging
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD, OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from mirnet_core.errors import MirnetError
from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.networks.devices import best_device, log_device
from mirnet_core.networks.hub import downloading, hub_folder
from mirnet_core.segmentation.windows import largest_region, scaled

Point: TypeAlias = tuple[float, float]  # x and y, in the photo's pixels

SAM_SIZE = 512  # a quarter of the published input's cost, and as accurate when the object fills much of the view
BRIGHT = 200  # a dimmer view is scaled until a tenth of its middle reaches this level
MAX_GAIN = 8.0
OPENING = 0.05  # of a mask's width: thinner spurs are cut off


@dataclass(frozen=True)
class Detection:
    """The detector's best box in a photo."""

    box: Box
    score: float  # the mean over the prompts, in 0..1
    lookalike_score: float  # the same box's scores for the lookalikes, summed


class Detector:
    """OWL-ViT (Minderer et al., 2022), an object detector that is prompted with text."""

    def __init__(self, name: str, prompts: Sequence[str], lookalikes: Sequence[str] = ()) -> None:
        with _loading(name, "automask.detector") as folder:
            self._model = _pretrained(OwlViTForObjectDetection, folder)
            tokenizer = AutoTokenizer.from_pretrained(folder)
        length = self._model.config.text_config.max_position_embeddings
        tokens = tokenizer([*prompts, *lookalikes], padding=True, return_tensors="pt").to(self._model.device)
        if tokens["input_ids"].shape[1] > length:
            raise MirnetError(f"params.yaml, automask: a prompt is longer than the detector's {length} tokens.")
        with torch.inference_mode():
            self._queries = self._model.owlvit.get_text_features(**tokens).pooler_output[None]
        self._prompts = len(prompts)

    @torch.inference_mode()
    def detect(self, photo: Photo, glance: bool = False) -> Detection:
        """The box that fits the prompts best. There always is one, even in a blank frame.

        A `glance` is at half the model's size, and costs a quarter.
        """
        size = self._model.config.vision_config.image_size // (2 if glance else 1)
        pixels = _pixels(photo, size, OPENAI_CLIP_MEAN, OPENAI_CLIP_STD)
        grid, _ = self._model.image_embedder(pixels, interpolate_pos_encoding=True)
        patches = grid.flatten(1, 2)
        scores = self._model.class_predictor(patches, self._queries)[0][0].sigmoid()
        wanted, unwanted = scores[:, : self._prompts].mean(1), scores[:, self._prompts :].sum(1)
        best = wanted.argmax()
        x, y, width, height = self._model.box_predictor(patches, grid, interpolate_pos_encoding=True)[0, best].tolist()
        box = Box.from_fractions((y - height / 2, x - width / 2, y + height / 2, x + width / 2), photo.shape[:2])
        return Detection(box, float(wanted[best]), float(unwanted[best]))


@dataclass(frozen=True)
class Embedding:
    """SAM's features of a window of a photo. They serve any number of prompts."""

    features: list[Tensor]
    window: Box
    shape: tuple[int, int]  # the photo's height and width


@dataclass(frozen=True)
class Outline:
    """SAM's answer to one prompt."""

    mask: Mask  # at the photo's size: one region, without holes or spurs
    score: float  # SAM's own estimate of the mask's IoU


class Sam:
    """Segment Anything 2.1 (Ravi et al., 2024). Embedding takes seconds on a CPU, and each outline a tenth of one."""

    def __init__(self, name: str, size: int = SAM_SIZE) -> None:
        with _loading(name, "automask.sam") as folder:
            config = Sam2Config.from_pretrained(folder)
            config.prompt_encoder_config.image_size = size
            config.vision_config.backbone_feature_sizes = [[size // stride] * 2 for stride in (4, 8, 16)]
            self._model = _pretrained(Sam2Model, folder, config=config)
        self._size = size

    @torch.inference_mode()
    def embed(self, photo: Photo, window: Box | None = None) -> Embedding:
        """Embed the photo, or only a window inside it, which outlines a small object more finely."""
        window = window or Box(0, 0, *photo.shape[:2])
        pixels = _pixels(_brightened(photo[window.slices]), self._size, IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
        return Embedding(self._model.get_image_embeddings(pixels), window, (photo.shape[0], photo.shape[1]))

    @torch.inference_mode()
    def outline(self, embedding: Embedding, inside: Sequence[Point], outside: Sequence[Point] = ()) -> Outline:
        """Of SAM's three answers to points inside and outside the object, the one that it rates highest."""
        window, device = embedding.window, self._model.device
        shares = (np.array([*inside, *outside]) - (window.left, window.top)) / (window.width, window.height)
        answers = self._model(
            image_embeddings=embedding.features,
            input_points=torch.tensor(shares * self._size, dtype=torch.float32, device=device)[None, None],
            input_labels=torch.tensor([[[1] * len(inside) + [0] * len(outside)]], device=device),
            multimask_output=True,
        )
        score, best = answers.iou_scores[0, 0].max(0)
        logits = cv2.resize(answers.pred_masks[0, 0, best].cpu().numpy(), (window.width, window.height))
        mask = np.zeros(embedding.shape, bool)
        mask[window.slices] = tidied(logits > 0)
        return Outline(mask, float(score))


def tidied(mask: Mask) -> Mask:
    """The mask opened, then reduced to its largest region with the holes filled."""
    side = max(1, round(OPENING * np.sqrt(mask.sum()))) | 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    return largest_region(cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, disc) > 0)


def _brightened(view: Photo) -> Photo:
    height, width = view.shape[:2]
    middle = view[height // 4 : height - height // 4, width // 4 : width - width // 4]
    gain = BRIGHT / max(float(np.percentile(middle.max(2), 90)), BRIGHT / MAX_GAIN)
    return cv2.convertScaleAbs(view, alpha=gain) if gain > 1 else view


def _pixels(photo: Photo, size: int, mean: Sequence[float], std: Sequence[float]) -> Float[Tensor, "1 3 size size"]:
    """The photo stretched to a square and normalised, as both models take it."""
    levels = (scaled(photo, size, size) / 255 - mean) / std
    return torch.tensor(levels.transpose(2, 0, 1)[None], dtype=torch.float32, device=best_device())


def _pretrained(kind: Any, folder: str, **options: Any) -> Any:
    model, report = kind.from_pretrained(
        folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True, **options
    )
    if report["missing_keys"]:  # transformers would leave them random
        raise ValueError(f"they are not those of a {kind.__name__}")
    log_device("drafting masks", mixed=False)
    return model.to(best_device()).eval()


@contextmanager
def _loading(name: str, key: str) -> Iterator[str]:
    """Yield the folder of the model that setting `key` names, downloaded unless the name is a folder already."""
    advice = (
        f"Download the model elsewhere, copy its folder into data/imported/, and name that in {key}.",
        "Set automask.enabled to false. Then draw masks in data/manual_masks/, name another study's bundle in "
        "segmenter.from_bundle, or set segmenter.model to none to classify whole photos.",
    )
    verbosity, wanted = logging.get_verbosity(), ["*.json", "*.txt", "*.safetensors"]
    logging.set_verbosity_error()  # SAM's checkpoint also holds its video layers, which transformers warns about
    try:
        with downloading(name, key, *advice):
            yield name if Path(name).is_dir() else hub_folder(name, wanted)
    finally:
        logging.set_verbosity(verbosity)
