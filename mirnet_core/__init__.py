"""Tongue-image analysis for research, not diagnosis.

The names in `__all__` are the whole public interface. The modules below this package may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mirnet_core.errors import MirnetError
    from mirnet_core.inference.models import load_model
    from mirnet_core.inference.predictor import Prediction, Predictor
    from mirnet_core.networks.mirnet import MIRNet
    from mirnet_core.training.losses import MIRNetLoss
    from mirnet_core.version import __version__

__all__ = ["MIRNet", "MIRNetLoss", "MirnetError", "Prediction", "Predictor", "__version__", "load_model"]

_HOMES = {
    "MIRNet": "mirnet_core.networks.mirnet",
    "MIRNetLoss": "mirnet_core.training.losses",
    "load_model": "mirnet_core.inference.models",
    "MirnetError": "mirnet_core.errors",
    "Prediction": "mirnet_core.inference.predictor",
    "Predictor": "mirnet_core.inference.predictor",
    "__version__": "mirnet_core.version",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, or every stage would depend on the code of prediction.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
