"""A network on disk: NAME.json says how to build it, and NAME.safetensors holds its weights."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from mirnet_core.errors import MirnetError
from mirnet_core.files import replacing, write_json
from mirnet_core.settings import Strict


def save_network(network: nn.Module, spec: Strict, stem: Path) -> None:
    write_json(stem.with_suffix(".json"), spec.model_dump(mode="json"))
    save_weights(network, stem)


def save_weights(network: nn.Module, stem: Path) -> None:
    with replacing(stem.with_suffix(".safetensors")) as partial:
        partial.write_bytes(save({name: value.cpu().contiguous() for name, value in network.state_dict().items()}))


def load_weights(network: nn.Module, stem: Path) -> None:
    path = stem.with_suffix(".safetensors")
    try:
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise MirnetError(f"{path}: these weights are missing or damaged. Copy the model again.") from error
