"""Loading trained networks quickly, and making them quicker to run. None of it changes what they compute."""

import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.metadata import version
from itertools import pairwise
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

CHECKED_TORCHVISION = "0.29."  # another release may need more of the compiler than `import_timm` stands in for
COMPILER_UTILS = "torch._dynamo.utils"
RANDOM_FILLS = {Tensor.normal_, Tensor.uniform_, nn.init.kaiming_uniform_, nn.init.normal_, nn.init.uniform_}
FOLDED_MODULES = ("timm.models.efficientnet", "timm.models._efficientnet_blocks", "timm.models.resnet")


def import_timm() -> None:
    """Import timm without torch's compiler, which takes as long as torch itself. It still loads when it is used.

    torchvision, which timm imports, asks the compiler for one function and one decorator.
    """
    if "torch._dynamo" in sys.modules or not version("torchvision").startswith(CHECKED_TORCHVISION):
        return
    stand_in: Any = SimpleNamespace(
        is_compile_supported=lambda device: import_module(COMPILER_UTILS).is_compile_supported(device)
    )
    sys.modules[COMPILER_UTILS] = stand_in
    try:
        import_module("torchvision")
    finally:
        del sys.modules[COMPILER_UTILS]
    with patch.object(torch.compiler, "disable", torch._disable_dynamo):
        import_module("timm")


class NoRandomStart(TorchFunctionMode):
    """Within this context, new layers are left unfilled. Stored weights must then replace all of theirs."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if function in RANDOM_FILLS:
            return args[0] if args else kwargs["tensor"]
        return function(*args, **kwargs)


def fold_batch_norms(network: nn.Module) -> None:
    """Merge each batch norm into the convolution before it. The network can then only predict.

    This is done in timm's EfficientNets and ResNets, whose layers are known to run in the order of their definition.
    """
    for block in [module for module in network.modules() if type(module).__module__ in FOLDED_MODULES]:
        for (name, convolution), (norm_name, norm) in pairwise(list(block.named_children())):
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(block, name, nn.utils.fuse_conv_bn_eval(convolution, norm))
                setattr(block, norm_name, getattr(norm, "act", nn.Identity()))  # timm's norms hold their activation
