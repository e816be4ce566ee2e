"""Making and loading the network that the settings name."""

import logging
from pathlib import Path
from unittest.mock import patch

import timm
import torch

from mirnet_core.errors import MirnetError, suggest
from mirnet_core.networks.devices import on_device
from mirnet_core.networks.hub import downloading, without_revision
from mirnet_core.networks.quick_start import NoRandomStart
from mirnet_core.networks.weights import load_weights
from mirnet_core.segmentation.deeplab import DeepLab
from mirnet_core.segmentation.network import TongueNetwork
from mirnet_core.segmentation.settings import WEIGHTS, SegmenterCard, SegmenterSettings
from mirnet_core.segmentation.yolo import Yolo


def new_network(settings: SegmenterSettings, yolo_weights: Path | None) -> TongueNetwork:
    """The network to train, with the starting weights that the settings name."""
    if settings.model == "yolo":
        yolo = Yolo()
        if yolo_weights:
            yolo.start_from(yolo_weights)
        return yolo
    _check_name(settings.encoder)
    try:
        network = DeepLab(settings.encoder, settings.channels)
        with torch.no_grad():
            network.eval()(torch.zeros(1, 3, 64, 64))
    except Exception as error:  # timm's models fail in many ways on arguments that they lack
        raise MirnetError(
            f'segmenter.encoder: "{settings.encoder}" cannot be the encoder of DeepLabV3+ ({error}). '
            "Choose a convolutional network, such as resnet18.a1_in1k."
        ) from error
    if settings.pretrained:
        # timm would warn that the encoder has no use for the classifier's weights.
        quiet = patch.object(logging.getLogger("timm.models._builder"), "disabled", True)
        with downloading(settings.encoder, "segmenter.encoder"), quiet:
            return DeepLab(settings.encoder, settings.channels, pretrained=True)
    return network


def load_network(folder: Path) -> TongueNetwork:
    """The trained network of a segmenter's folder, ready for inference."""
    card = SegmenterCard.load(folder)
    settings = card.settings
    network: TongueNetwork
    if settings.model == "yolo":
        network = Yolo(card.knows_turns)
    else:
        _check_name(settings.encoder)
        with NoRandomStart():
            network = DeepLab(settings.encoder, settings.channels, with_turns=card.knows_turns)
    load_weights(network, folder / WEIGHTS)
    network.normalisation = card.normalisation
    return on_device(network)


def _check_name(encoder: str) -> None:
    """This also refuses timm's "hf-hub:" names, with which loading a bundle would go online."""
    name = without_revision(encoder).partition(".")[0]
    if ":" in name or not timm.is_model(name):
        hint = suggest(name, timm.list_models(), "Try resnet18.")
        raise MirnetError(f'segmenter.encoder: timm has no "{name}". {hint}')
