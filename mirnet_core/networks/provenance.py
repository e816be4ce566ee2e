"""What a model was trained with."""

import platform
from importlib.metadata import version

import torch

from mirnet_core.networks.hardware import mixed_precision

LIBRARIES = ("torch", "timm", "torch-geometric", "accelerate", "numpy")


def training_environment() -> dict[str, str]:
    cpu = f"CPU ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads)"
    return {
        "device": torch.cuda.get_device_name() if torch.cuda.is_available() else cpu,
        "precision": {"no": "float32"}.get(mixed_precision(), mixed_precision()),
        "python": platform.python_version(),
        **{library: version(library) for library in LIBRARIES},
    }
