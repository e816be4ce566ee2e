"""Training speed against MIRNet's published design, as ratios measured in one run: `python -m benchmarks.speed`."""

import argparse
import json
import time
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from benchmarks.bare import stand_in_for_missing


def interleaved(works: Iterable[Callable[[], object]], rounds: int) -> np.ndarray:
    """Seconds, by work and round. The works take turns, so that a busy moment slows them all. One round warms up."""
    works = list(works)
    seconds = np.zeros((len(works), rounds + 1))
    for turn in range(rounds + 1):
        for number, work in enumerate(works):
            start = time.perf_counter()
            work()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            seconds[number, turn] = time.perf_counter() - start
    return seconds[:, 1:]


def measure(rounds: int, quick: bool, scratch: Path) -> dict[str, Any]:
    can_prepare = all(map(find_spec, ("pydantic", "jaxtyping", "cv2", "pillow_heif", "sklearn")))
    stand_in_for_missing()
    from benchmarks.workloads import Workloads
    from mirnet_core.networks.devices import training_environment
    from mirnet_core.networks.mae_settings import VitShape

    vit = VitShape(patch=16, width=64, depth=2, heads=2) if quick else VitShape(patch=16, width=768, depth=12, heads=12)
    batch, steps = (200, 16) if torch.cuda.is_available() and not quick else (8, 1)
    loads = Workloads(vit, 32 if quick else 224, batch, steps, scratch)

    published_head, our_head = interleaved([loads.published_head(), loads.our_head()], rounds)
    published, ours, bare = interleaved([loads.published_step(), loads.our_step(), loads.bare_step()], rounds)
    pretraining, prediction = interleaved([loads.pretraining(), loads.prediction()], rounds)
    samples = {
        "head_vs_published": published_head / our_head,
        "step_vs_published": published / ours,
        "loop_vs_bare": bare / ours,
        "published_photos_per_second": loads.photos / published,
        "finetuning_photos_per_second": loads.photos / ours,
        "pretraining_photos_per_second": loads.photos / pretraining,
        "prediction_photos_per_second": loads.photos / prediction,
    }
    if can_prepare:
        from benchmarks.preparation import PHOTOS, preparation

        samples["preparation_photos_per_second"] = PHOTOS / interleaved([preparation(scratch)], rounds)[0]
    return {name: round(float(np.median(values)), 2) for name, values in samples.items()} | {
        "range": {name: [round(values.min(), 2), round(values.max(), 2)] for name, values in samples.items()},
        "setup": training_environment() | {"model": "toy" if quick else "ViT-B/16", "batch": batch, "rounds": rounds},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 101), metavar="N")
    parser.add_argument("--quick", action="store_true", help="a toy model, to see that the benchmark runs")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        results = measure(arguments.rounds, arguments.quick, Path(scratch))
    if arguments.json:
        print(json.dumps(results, indent=2))
        return
    print(", ".join(f"{key}: {value}" for key, value in results["setup"].items()))
    for name, (low, high) in results["range"].items():
        print(f"{name:32}{results[name]:9.2f}  ({low:.2f} to {high:.2f})")


if __name__ == "__main__":
    main()
