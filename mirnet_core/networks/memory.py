"""How much memory a device has free, what a forward pass keeps of it, and running out."""

import gc
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import psutil
import torch
from torch import Tensor

# A container's limit, its use, and the name in memory.stat of the files that it caches: in cgroups 2, and then 1.
CGROUPS = (
    (Path("/sys/fs/cgroup"), "memory.max", "memory.current", "inactive_file"),
    (Path("/sys/fs/cgroup/memory"), "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)
OUT_OF_MEMORY = "out of memory|can't allocate memory|not enough memory|bad_alloc|ALLOC_FAILED|could not create a prim"


def free_memory(device: torch.device) -> int:
    """In bytes. What torch holds for reuse counts as free."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return min(psutil.virtual_memory().available, *_room_under_limits())


def _room_under_limits() -> Iterator[int]:
    """A process that passes a container's limit is killed with no error to catch, so it must know the limit."""
    limit = _address_limit()
    yield limit - psutil.Process().memory_info().vms if limit else psutil.virtual_memory().total
    for folder, most, used, cached in CGROUPS:
        if (folder / most).exists() and (ceiling := (folder / most).read_bytes().strip()).isdigit():
            statistics = dict(line.split() for line in (folder / "memory.stat").read_bytes().splitlines())
            yield int(ceiling) - int((folder / used).read_bytes()) + int(statistics.get(cached.encode(), 0))


def _address_limit() -> int:
    """What `ulimit -v` or a cluster's scheduler has set, or 0."""
    process = psutil.Process()
    return max(0, process.rlimit(psutil.RLIMIT_AS)[0]) if hasattr(process, "rlimit") else 0


def kept_bytes(forward: Callable[[], object], weights: Iterable[Tensor]) -> int:
    """The memory of all that `forward` keeps for its backward pass, but for the weights themselves."""
    kept: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()  # the tensor itself would tie the graph in a cycle

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        forward()
    own = {weight.untyped_storage().data_ptr() for weight in weights}
    return sum(size for address, size in kept.items() if address not in own)


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has an exception of its own for it."""
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(re.search(OUT_OF_MEMORY, str(error)))


def release_memory(device: torch.device) -> None:
    if device.type != "cpu":
        gc.collect()
        getattr(torch, device.type).empty_cache()
