"""The command that shows what MIRNet finds on this machine, and why it does not use a GPU."""

import platform
import shutil
from importlib.metadata import version
from importlib.util import find_spec

from mirnet_core.version import __version__

EXTRAS = {"yolo": "ultralytics", "export": "onnxruntime"}


def doctor() -> None:
    """Show the hardware and the libraries that MIRNet finds, and say why a GPU is not used."""
    import psutil
    import torch

    from mirnet_core.networks.devices import best_device, device_name, mixed_precision
    from mirnet_core.networks.gpus import nvidia_gpus, why_no_gpu
    from mirnet_core.networks.memory import free_memory

    device, gpus = best_device(), nvidia_gpus()
    built = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
    found = {
        "MIRNet": __version__,
        "System": f"{platform.platform()}, Python {platform.python_version()}",
        "torch": f"{torch.__version__}, built {built}",
        "DVC and git": f"{version('dvc')}, and {shutil.which('git') or 'no git, which a study needs'}",
        "Extras": ", ".join(extra for extra, module in EXTRAS.items() if find_spec(module)) or "none",
        "Processor": f"{psutil.cpu_count()} threads, {psutil.virtual_memory().total / 2**30:.1f} GiB of memory",
        "NVIDIA GPUs": "; ".join(f"{gpu.name}, with driver {gpu.driver}" for gpu in gpus) or "none",
        "Trains on": f"{device_name()}, in {mixed_precision()}, with {free_memory(device) / 2**30:.1f} GiB free",
    }
    print("\n".join(f"{name + ':':13}{value}" for name, value in found.items()))
    if device.type == "cpu":
        print(f"No GPU is used. {why_no_gpu(gpus, torch.version.cuda, platform.system())}")
    else:
        print(f"A trial sum on it gives {torch.ones(2, device=device).sum():g}, and should give 2.")
