"""How a network trains: in which precision and memory layout, and whether it is compiled."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mirnet_core.networks.devices import PackedData, Precision, autocast, best_device, mixed_precision, on_cuda
from mirnet_core.networks.quickest import quickest
from mirnet_core.training import distributed
from mirnet_core.training.accumulation import keeping_statistics

TRIAL_ROWS = 4
FEWEST_STEPS = 200  # a shorter training would not repay a trial
# Compiling takes about a minute, in which a GPU trains on some 50,000 crops, and saves perhaps a fifth.
REPAID_AFTER = 250_000  # crops


class Mode(NamedTuple):
    """With `channels_last`, the channels of a pixel lie side by side in memory. Most convolutions prefer that."""

    precision: Precision
    channels_last: bool = True

    def place(self, network: nn.Module) -> None:
        """Move the network to the best device, in this layout."""
        layout = torch.channels_last if self.channels_last else torch.contiguous_format
        network.to(best_device(), memory_format=layout)  # type: ignore[call-overload]
        if self.precision == "bf16" and best_device().type == "cpu":
            for layer in _convolutions(network):
                layer.forward = partial(_convolve_in_bf16, layer)  # type: ignore[method-assign]

    @contextmanager
    def forward_pass(self, network: nn.Module) -> Iterator[None]:
        with autocast(self.precision), ExitStack() as hooks:
            if not self.channels_last:  # crops are stored channels-last, and a convolution follows its input
                for layer in _convolutions(network):
                    hooks.enter_context(layer.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous()))
            yield


def choose_mode(objective: nn.Module, data: PackedData, rows: np.ndarray, steps: int) -> Mode:
    """On a CPU, the mode in which `objective` passes a few `rows` most quickly. The trial leaves it as it was."""
    precisions = dict.fromkeys([mixed_precision(), "float32"])
    layouts = (True, False) if len(_convolutions(objective)) > 1 else (True,)  # a ViT has one, which costs little
    modes = [Mode(precision, layout) for precision in precisions for layout in layouts]  # type: ignore[arg-type]
    if len(modes) == 1 or data.device.type != "cpu" or distributed.count() > 1 or steps < FEWEST_STEPS:
        return modes[0]

    def trial(mode: Mode) -> None:
        mode.place(objective)
        with keeping_statistics(objective.train()):
            with mode.forward_pass(objective):
                loss = objective(data[rows[:TRIAL_ROWS]])
            loss.backward()
        objective.zero_grad()

    weights = [(weight.shape, weight.requires_grad) for weight in objective.parameters()]
    by_name = {repr(mode): mode for mode in modes}
    trials = {name: partial(trial, mode) for name, mode in by_name.items()}
    return by_name[quickest(repr([weights, data.row_bytes]), trials)]


def _convolutions(network: nn.Module) -> list[nn.Conv2d]:
    return [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]


def _convolve_in_bf16(layer: nn.Conv2d, maps: Tensor) -> Tensor:
    """Two kinds of convolution stay in float32 on a CPU.

    In bf16, a depthwise one's gradients take up to ten times as long. Those of one that strides over a single pixel
    are partly left unwritten, and so hold whatever was in memory.
    """
    is_depthwise = layer.groups == layer.in_channels
    overshoots = min(maps.shape[-2:]) == 1 and max(layer.stride) > 1
    if not (is_depthwise or overshoots):
        return type(layer).forward(layer, maps)
    with torch.autocast("cpu", enabled=False):
        return type(layer).forward(layer, maps.float()).to(maps.dtype)


def is_repaid(crops: int) -> bool:
    """Never on a CPU, where results would then depend on whether a C++ compiler is installed."""
    return on_cuda() and crops >= REPAID_AFTER and find_spec("triton") is not None


@contextmanager
def compiled(network: nn.Module | None, crops: int) -> Iterator[None]:
    """torch.compile, where a run is long enough to repay it. If that fails, the network runs as it is."""
    if network is None or not is_repaid(crops):
        yield
        return
    with torch._dynamo.config.patch(suppress_errors=True):
        network.compile()
        try:
            yield
        finally:
            uncompile(network)


def uncompile(network: nn.Module) -> bool:
    """Returns whether any part of it was compiled."""
    parts = [part for part in network.modules() if part._compiled_call_impl]
    for part in parts:
        part._compiled_call_impl = None
    return bool(parts)
