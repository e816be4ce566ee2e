"""An exported network as a function on arrays, without torch."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mirnet_core.errors import require_extra


def import_onnxruntime() -> Any:
    """Import it with its telemetry off. Once it is imported, it has already stored a device id and queued an event."""
    require_extra("export", "onnxruntime")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that has imported it first
    return onnxruntime


def onnx_function(path: Path) -> Callable[..., Any]:
    """Load an ONNX file as a function that takes the network's inputs in order, and returns a list of outputs."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # that would slow a busy machine
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]

    def run(*inputs: np.ndarray) -> Any:
        return session.run(None, dict(zip(names, map(np.ascontiguousarray, inputs), strict=True)))

    return run
