"""torch.compile, where a run is long enough to repay its start-up."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import torch
from torch import nn

# Compiling takes about a minute, in which a GPU trains on some 50,000 crops, and saves perhaps a fifth.
REPAID_AFTER = 250_000  # crops


def is_repaid(crops: int) -> bool:
    """Never on a CPU, where results would then depend on whether a C++ compiler is installed."""
    return torch.cuda.is_available() and crops >= REPAID_AFTER and find_spec("triton") is not None


@contextmanager
def compiled(network: nn.Module | None, crops: int) -> Iterator[None]:
    """If compiling fails, as it does without a C compiler, the network runs as it is."""
    if network is None or not is_repaid(crops):
        yield
        return
    with torch._dynamo.config.patch(suppress_errors=True):
        network.compile()
        try:
            yield
        finally:
            network._compiled_call_impl = None
