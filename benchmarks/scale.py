"""Time per photo and memory of the data stages, as a study grows: `python -m benchmarks.scale SCRATCH`.

The photos are warped copies of drawn tongues. The largest study takes about 8 GB in SCRATCH.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import psutil
import typer

from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.params.nesting import assign
from mirnet_core.study.params_file import ParamsFile

SIDE, DRAWINGS = 192, 500
STAGES = ("ingest photos", "holdout", "segmenter", "masks", "correct", "crop")


def write_photos(folder: Path, count: int) -> None:
    random, drawn = np.random.default_rng(0), [draw_photo(0, index, SIDE) for index in range(min(count, DRAWINGS))]
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    for number in range(count):
        each = drawn[number % len(drawn)]
        size = each.mask.shape[::-1]
        matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), random.uniform(-15, 15), random.uniform(0.85, 1.1))
        matrix[:, 2] = matrix[:, 2] + random.uniform(-12, 12, 2)
        photo = cv2.warpAffine(each.photo, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        cv2.imwrite(str(folder / f"images/{number}.jpg"), photo[..., ::-1])
        mask = cv2.warpAffine(255 * each.mask.view(np.uint8), matrix, size, flags=cv2.INTER_NEAREST)
        cv2.imwrite(str(folder / f"masks/{number}.png"), mask)


def run_stage(study: Path, stage: str) -> tuple[float, float]:
    """Processor seconds, and the peak memory in GB. Mapped files, which the system can drop, do not count."""
    start, peak = _children_seconds(), 0
    process = psutil.Popen([sys.executable, "-m", *f"stages.{stage}".split()], cwd=study, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        memory = process.memory_info()
        peak = max(peak, memory.rss - getattr(memory, "shared", 0))
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"The {stage} stage failed.")
    return _children_seconds() - start, peak / 1e9


def _children_seconds() -> float:
    return os.times().children_user + os.times().children_system


def main(
    scratch: Annotated[Path, typer.Argument(help="A new folder.")],
    small: int = 4000,
    large: int = 40000,
) -> None:
    scratch.mkdir(parents=True)
    results: dict[str, list[tuple[float, float]]] = {stage: [] for stage in STAGES if stage != "segmenter"}
    for count in (small, large):
        study, photos = scratch / f"{count}/study", scratch / f"{count}/photos"
        write_photos(photos, count)
        init = [sys.executable, "-m", "mirnet_core.cli.main", "init", str(study), "--data", str(photos), "--in-place"]
        subprocess.run([*init, "--recipe", "small"], check=True, capture_output=True)
        with ParamsFile(study / "params.yaml").editing() as document:
            list(assign(document, {"crop": {"size": 224}}))
        for stage in STAGES:
            if stage in results:
                seconds, memory = run_stage(study, stage)
                results[stage].append((1000 * seconds / count, memory))
            elif count == small:
                run_stage(study, stage)
            else:  # the same segmenter for both
                shutil.copytree(scratch / f"{small}/study/models/segmenter", study / "models/segmenter")
    print(
        f"| Stage | ms a photo, {small:,} | {large:,} | Ratio | GB, {small:,} | {large:,} |\n|---|---|---|---|---|---|"
    )
    for stage, ((before, memory_before), (after, memory_after)) in results.items():
        figures = before, after, after / before, memory_before, memory_after
        print(f"| {stage.split()[0]} | {' | '.join(f'{figure:.2f}' for figure in figures)} |")


if __name__ == "__main__":
    typer.run(main)
