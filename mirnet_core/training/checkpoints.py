"""The state of a training run after its last whole epoch. It is scratch, and no format that users keep."""

import io
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import broadcast_object_list

from mirnet_core.files import replacing
from mirnet_core.training import processes


def save_checkpoint(path: Path | None, state: dict[str, Any]) -> None:
    if path and processes.rank() == 0:
        # Through memory, since torch reports a full disk as an obscure RuntimeError.
        torch.save(state, buffer := io.BytesIO())
        with replacing(path) as partial:
            partial.write_bytes(buffer.getbuffer())


def load_checkpoint(path: Path | None) -> dict[str, Any] | None:
    """The first process reads it for all, so that machines need not share a disk."""
    found = path and processes.rank() == 0 and path.exists()
    state = torch.load(path, map_location="cpu", weights_only=True) if path and found else None
    return broadcast_object_list([state])[0] if processes.count() > 1 else state
