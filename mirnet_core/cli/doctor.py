"""The command that shows what MIRNet finds on this machine, and why it does not use a GPU."""

import os
import platform
import shutil
import subprocess
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec

from mirnet_core.version import __version__

EXTRAS = {"yolo": "ultralytics", "serve": "gradio", "export": "onnxruntime"}
NEEDS = {13: (7.5, 580), 12: (5.0, 525)}  # by CUDA's version: the least compute capability and driver
OTHER_TORCH = "install torch and torchvision again, with the command for {} at pytorch.org/get-started"


@dataclass(frozen=True)
class Gpu:
    """An NVIDIA GPU, as its driver describes it."""

    name: str
    capability: float
    driver: str


def doctor() -> None:
    """Show the hardware and the libraries that MIRNet finds, and say why a GPU is not used."""
    import psutil
    import torch

    from mirnet_core.networks.devices import best_device, device_name, precision_name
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
        "Trains on": f"{device_name()}, in {precision_name()}, with {free_memory(device) / 2**30:.1f} GiB free",
    }
    print("\n".join(f"{name + ':':13}{value}" for name, value in found.items()))
    if device.type == "cpu":
        print(f"No GPU is used. {why_no_gpu(gpus, torch.version.cuda, platform.system())}")
    else:
        print(f"A trial sum on it gives {torch.ones(2, device=device).sum():g}, and should give 2.")


def nvidia_gpus() -> list[Gpu]:
    """The GPUs that the driver reports, including any that torch cannot use."""
    if not (program := shutil.which("nvidia-smi")):
        return []
    query = [program, "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    done = subprocess.run(query, capture_output=True, encoding="utf-8", errors="replace", check=False)
    rows = [] if done.returncode else [line.rsplit(", ", 2) for line in done.stdout.splitlines() if line]
    return [Gpu(name, float(capability), driver) for name, capability, driver in rows]


def why_no_gpu(gpus: list[Gpu], cuda: str | None, system: str) -> str:
    """The likely reason why torch finds no GPU, with its remedy. `cuda` is the version that torch was built for."""
    if os.environ.get("MIRNET_DEVICE"):
        return "The environment variable MIRNET_DEVICE asks for the CPU."
    if system == "Darwin":
        return "torch cannot reach Apple's MPS, which needs Apple silicon, a recent macOS and an arm64 Python."
    if not gpus:
        return "nvidia-smi finds no NVIDIA GPU. If there is one, install or update its driver."
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "The environment variable CUDA_VISIBLE_DEVICES hides it."
    if cuda is None:
        whose = "The torch that pip installs on Windows" if system == "Windows" else "This torch"
        return f"{whose} has no CUDA: {OTHER_TORCH.format('CUDA')}."
    gpu, (capability, driver) = gpus[0], NEEDS.get(int(cuda.partition(".")[0]), max(NEEDS.values()))
    if gpu.capability < capability:
        return (
            f"This torch needs compute capability {capability} (sm_{capability * 10:.0f}), and the {gpu.name} has "
            f"{gpu.capability}: {OTHER_TORCH.format('an older CUDA')}."
        )
    if int(gpu.driver.partition(".")[0]) < driver:
        return (
            f"This torch needs driver {driver}, and the one installed is {gpu.driver}. "
            f"Update the driver, or {OTHER_TORCH.format('an older CUDA')}."
        )
    return "The GPU and its driver should do, yet torch cannot start CUDA. Restart, or give the container the GPU."
