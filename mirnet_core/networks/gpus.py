"""The machine's NVIDIA GPUs, and why torch does not use them."""

import os
import shutil
import subprocess
from dataclasses import dataclass

NEEDS = {13: (7.5, 580), 12: (5.0, 525)}  # by CUDA's version: the least compute capability and driver
OTHER_TORCH = "install torch and torchvision again, with the command for {} at pytorch.org/get-started"


@dataclass(frozen=True)
class Gpu:
    """An NVIDIA GPU, as its driver describes it."""

    name: str
    capability: float
    driver: str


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
