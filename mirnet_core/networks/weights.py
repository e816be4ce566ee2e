"""A network's weights: saving and loading ours, and downloading published ones."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from mirnet_core.errors import MirnetError
from mirnet_core.files import replacing, write_json
from mirnet_core.settings import Strict

# ~ A network on disk: NAME.json says how to build it, and NAME.safetensors holds its weights.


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


# ~ Downloading pretrained weights, the only use of the network.


@contextmanager
def downloading(name: str, key: str) -> Iterator[None]:
    """Turn a failure to get the weights that setting `key` names into an error, never a random start."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        yield
    except Exception as error:  # timm and the hub client raise many unrelated types
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise MirnetError(
            f'params.yaml, {key}: could not get the pretrained weights of "{name}" ({reason}). '
            "Check the name and the connection to huggingface.co."
        ) from error


# ~ Vision transformers published in the transformers library's format, renamed for timm.

RENAMES = (
    (r"^vit\.", ""),
    (r"^embeddings\.position_embeddings", "pos_embed"),
    (r"^embeddings\.patch_embeddings\.projection", "patch_embed.proj"),
    (r"^embeddings\.", ""),
    (r"^encoder\.layer\.", "blocks."),
    (r"^layernorm\.", "norm."),
    (r"^decoder\.decoder_layers", "decoder.blocks"),
    (r"^decoder\.decoder_", "decoder."),
    (r"layernorm_before", "norm1"),
    (r"layernorm_after", "norm2"),
    (r"attention\.output\.dense", "attn.proj"),
    (r"attention\.attention", "attn"),
    (r"intermediate\.dense", "mlp.fc1"),
    (r"output\.dense", "mlp.fc2"),
    (r"layer_scale(\d)\.lambda1", r"ls\1.gamma"),
)


def download_vit(repository: str) -> dict[str, Tensor]:
    return to_timm_names(load_file(hf_hub_download(repository, "model.safetensors")))


def to_timm_names(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    renamed = {}
    for name, value in weights.items():
        for pattern, replacement in RENAMES:
            name = re.sub(pattern, replacement, name)
        renamed[name] = value
    for name in [name for name in renamed if ".query." in name]:
        parts = [renamed.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        renamed[name.replace("query", "qkv")] = torch.cat(parts)
    return renamed
