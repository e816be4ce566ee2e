"""Tongue-image analysis for research, not diagnosis.

`Predictor`, `Prediction` and `MirnetError` are the whole public interface. The modules below this package may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mirnet_core.errors import MirnetError
    from mirnet_core.inference.predictor import Prediction, Predictor

__all__ = ["MirnetError", "Prediction", "Predictor"]

_HOMES = {
    "MirnetError": "mirnet_core.errors",
    "Prediction": "mirnet_core.inference.predictor",
    "Predictor": "mirnet_core.inference.predictor",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, or every stage would depend on the code of prediction.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
