"""A GPU for machines that have none: tensors stay on the CPU, and those that were sent to "cuda" are tagged.

As with a real one, tagged and plain tensors may not meet in an operation, and NumPy cannot read a tagged one.
It shows that tensors are in the right place, and nothing about CUDA's own kernels, precision or memory.
"""

import os
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CUDA, CPU = torch.device("cuda"), torch.device("cpu")
MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "view_as", "expand_as"}
INDEXING = {"__getitem__", "__setitem__"}  # a GPU's tensor takes indices from the CPU, but not the other way round


def is_tagged(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def tag(value):
    if isinstance(value, torch.Tensor):
        value.untyped_storage().on_gpu = True
    return value


def is_device(value):
    return isinstance(value, torch.device) or (isinstance(value, str) and value in ("cuda", "cpu"))


class PretendGpu(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        tagged = any(map(is_tagged, tensors))
        if name == "__get__" and tagged:
            answers = {"device": CUDA, "is_cuda": True, "is_cpu": False}
            if (attribute := function.__self__.__name__) in answers:
                return answers[attribute]
        if name == "pin_memory":
            assert not tagged, "only a CPU's tensor can be pinned"
            return args[0]
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)
        assert not (tagged and name in ("numpy", "__array__")), "NumPy cannot read a GPU's tensor"

        target = next((torch.device(leaf).type == "cuda" for leaf in leaves if is_device(leaf)), None)
        if name == "cpu":
            target = False
        elif name == "to" and len(tensors) == 2:
            target = is_tagged(tensors[1])
        if target is None:
            self._check(name, tensors)
            result = function(*args, **kwargs)
            return tree_map(tag, result) if tagged and name != "copy_" else result
        args, kwargs = tree_map(lambda leaf: CPU if is_device(leaf) else leaf, (args, kwargs))
        result = function(*args, **kwargs)
        if tensors and is_tagged(tensors[0]) != target:
            result = result.clone()
        return tag(result) if target else result

    def _check(self, name, tensors):
        if name in MAY_MIX or (name in INDEXING and is_tagged(tensors[0])):
            return
        places = {is_tagged(tensor) for tensor in tensors if tensor.ndim or is_tagged(tensor)}
        assert len(places) < 2, f"{name} got tensors on both the GPU and the CPU"


ANSWERS = {
    "mirnet_core.networks.devices.cuda_is_usable": True,
    "mirnet_core.training.modes.is_repaid": False,
    "torch.backends.cudnn.is_acceptable": False,
    "torch.cuda.get_device_name": "A pretended GPU",
    "torch.cuda.mem_get_info": (2**32, 2**32),
    **dict.fromkeys(
        ("torch.cuda.memory_reserved", "torch.cuda.memory_allocated", "torch.cuda.max_memory_allocated"), 0
    ),
    **dict.fromkeys(("torch.cuda.synchronize", "torch.cuda.reset_peak_memory_stats", "torch.cuda.set_sync_debug_mode")),
    "gc.collect": 0,  # it takes a while after each training, and there is no GPU's memory to free
}


@contextmanager
def pretending():
    """Within this block, and in this thread, MIRNet finds a GPU."""
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, MIRNET_DEVICE="", MIRNET_PRECISION="float32"))
        for name, answer in ANSWERS.items():
            stack.enter_context(patch(name, return_value=answer))
        with PretendGpu():
            yield
