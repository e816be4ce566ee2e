"""Downloading pretrained weights, the only use of the network."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from mirnet_core.errors import MirnetError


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
