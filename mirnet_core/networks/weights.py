"""A network's weights: saving and loading ours, and starting from published ones."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import timm
import torch
from huggingface_hub.errors import RemoteEntryNotFoundError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from timm.data import resolve_model_data_config
from torch import Tensor, nn

from mirnet_core.errors import MirnetError, suggest
from mirnet_core.files import read_json, replacing, write_json
from mirnet_core.networks.hub import downloading, hub_file, without_revision
from mirnet_core.networks.normalisation import Normalisation
from mirnet_core.progress import warn
from mirnet_core.settings import Strict

# From the transformers library's names for a ViT's tensors to timm's.
RENAMES = (
    (r"^vit\.", ""),
    (r"^embeddings\.position_embeddings", "pos_embed"),
    (r"^embeddings\.patch_embeddings\.projection", "patch_embed.proj"),
    (r"^embeddings\.", ""),
    (r"^encoder\.layer\.", "blocks."),
    (r"^layernorm\.", "norm."),
    (r"^decoder\.decoder_(layers|encoder\.layer)", "decoder.blocks"),
    (r"^decoder\.decoder_", "decoder."),
    (r"layernorm_before", "norm1"),
    (r"layernorm_after", "norm2"),
    (r"attention\.output\.dense", "attn.proj"),
    (r"attention\.attention", "attn"),
    (r"intermediate\.dense", "mlp.fc1"),
    (r"output\.dense", "mlp.fc2"),
    (r"layer_scale(\d)\.lambda1", r"ls\1.gamma"),
)


def save_network(network: nn.Module, spec: Strict, stem: Path, stored_name: Callable[[str], str] = str) -> None:
    """Write STEM.json, which says how to build the network, and STEM.safetensors."""
    write_json(stem.with_suffix(".json"), spec.model_dump(mode="json"))
    save_weights(network, stem, stored_name)


def save_weights(network: nn.Module, stem: Path, stored_name: Callable[[str], str] = str) -> None:
    """A tensor whose `stored_name` is empty follows from the network's spec, and is left out."""
    tensors = {
        key: value.cpu().contiguous() for name, value in network.state_dict().items() if (key := stored_name(name))
    }
    with replacing(stem.with_suffix(".safetensors")) as partial:
        partial.write_bytes(save(tensors))


def load_weights(network: nn.Module, stem: Path, stored_name: Callable[[str], str] = str) -> None:
    path, own = stem.with_suffix(".safetensors"), {stored_name(name): name for name in network.state_dict()}
    of_spec = {name: value for name, value in network.state_dict().items() if not stored_name(name)}
    try:
        network.load_state_dict(of_spec | {own.get(name, name): value for name, value in load_file(path).items()})
    except (OSError, SafetensorError, RuntimeError) as error:
        raise MirnetError(f"{path}: these weights are missing or damaged. Copy the model again.") from error


def keep_frozen_statistics(network: nn.Module) -> None:
    """Have each batch norm whose weights are frozen keep its running statistics too, and normalise by them."""
    for layer in network.modules():
        weight = getattr(layer, "weight", None)
        if getattr(layer, "track_running_stats", False) and weight is not None and not weight.requires_grad:
            layer.eval()


def timm_network(
    name: str, size: int, key: str, pretrained: bool, drop_path: float = 0.0, others: Iterable[str] = ()
) -> Any:
    """The timm model that the setting `key` names, without its classifier. `others` are the key's other values."""
    model = without_revision(name)
    architecture = model.partition(".")[0]
    if not timm.is_model(model):
        hint = suggest(architecture, [*timm.list_models(), *others], otherwise="See timm.list_models().")
        raise MirnetError(f'params.yaml, {key}: timm has no model "{name}". {hint}')
    options: dict[str, float] = {"drop_path_rate": drop_path} if drop_path else {}
    if getattr(timm.get_pretrained_cfg(architecture), "fixed_input_size", False):
        options["img_size"] = size
    try:
        network = timm.create_model(model, num_classes=0, **options)
    except (TypeError, RuntimeError, AssertionError) as error:
        # A recipe's rate must not stand in the way of trying another backbone.
        if drop_path and "drop_path_rate" in str(error):
            warn(f"train.drop_path has no effect, because {name} has no stochastic depth.")
            return timm_network(name, size, key, pretrained)
        raise MirnetError(
            f'params.yaml, {key}: timm cannot build "{name}" for {size} pixels '
            f"and a drop path rate of {drop_path} ({error})."
        ) from error
    if pretrained:
        with downloading(name, key):
            network = timm.create_model(model, pretrained=True, num_classes=0, **options)
    return network


def timm_normalisation(network: nn.Module) -> Normalisation:
    """What the pretrained weights of a timm model expect."""
    config = resolve_model_data_config(network)
    return Normalisation(mean=config["mean"], std=config["std"])


def download_vit(repository: str) -> tuple[dict[str, Tensor], Normalisation]:
    """A ViT that is published in the format of transformers or of timm: its tensors, and the pixels they expect."""
    weights = to_timm_names(load_file(hub_file(repository, "model.safetensors")))
    if of_timm := _hub_json(repository, "config.json").get("pretrained_cfg"):
        return weights, Normalisation(mean=of_timm["mean"], std=of_timm["std"])
    config = _hub_json(repository, "preprocessor_config.json")
    if not config.get("do_normalize", True):
        return weights, Normalisation(mean=(0, 0, 0), std=(1, 1, 1))
    if not {"image_mean", "image_std"} <= set(config):
        warn(f"{repository} does not say how its pixels are normalised, so ImageNet's mean and deviation are used.")
        return weights, Normalisation()
    return weights, Normalisation(mean=config["image_mean"], std=config["image_std"])


def published_heads(repository: str) -> tuple[int | None, int | None]:
    """The attention heads of a published ViT's encoder and decoder, which no tensor's shape shows. None if not told."""
    config = _hub_json(repository, "config.json")
    return config.get("num_attention_heads"), config.get("decoder_num_attention_heads")


def _hub_json(repository: str, name: str) -> dict[str, Any]:
    """Empty if the repository has no such file."""
    try:
        return dict(read_json(hub_file(repository, name)))
    except RemoteEntryNotFoundError:
        return {}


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
