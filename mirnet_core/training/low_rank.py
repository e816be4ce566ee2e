"""LoRA (Hu et al., 2022): train low-rank updates of a transformer's layers, and nothing else of it."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

from mirnet_core.errors import MirnetError

LAYERS = ("qkv", "fc1", "fc2")


@contextmanager
def low_rank(network: nn.Module, rank: int, alpha: int) -> Iterator[None]:
    """Afterwards the updates are merged into the weights, so that the network is saved and run as a plain one."""
    from peft import LoraConfig, LoraModel  # it imports transformers, which takes seconds

    layers = network.named_modules()
    names = [name for name, layer in layers if name.rpartition(".")[2] in LAYERS and isinstance(layer, nn.Linear)]
    if not names:
        raise MirnetError(
            f"params.yaml, train.lora_rank: this backbone has no {', '.join(LAYERS)} layers. Choose a transformer."
        )
    adapted = LoraModel(network, LoraConfig(r=rank, lora_alpha=alpha, target_modules=names), "default")
    yield
    adapted.merge_and_unload()
    network.requires_grad_(True)
