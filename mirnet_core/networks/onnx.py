"""An exported network as a function on arrays, without torch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mirnet_core.errors import require_extra


def onnx_function(path: Path) -> Callable[..., Any]:
    """Load an ONNX file as a function that takes the network's inputs in order, and returns a list of outputs."""
    require_extra("export", "onnxruntime")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # that would slow a busy machine
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]

    def run(*inputs: np.ndarray) -> Any:
        return session.run(None, dict(zip(names, map(np.ascontiguousarray, inputs), strict=True)))

    return run
