"""Try MIRNet on this machine's GPU for up to 8 minutes, and write the results to one file that is safe to send."""

import argparse
import faulthandler
import re
import shutil
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import SkipTest, defaultTestLoader
from zipfile import is_zipfile

from mirnet_core.files import read_json, write_json
from mirnet_core.process import configure_process

SECONDS, PART_SECONDS = 460, 180


def parts(folder: Path, toy: bool) -> dict[str, Callable[[], Any]]:
    """Each returns its figures, if it has any. The slowest come last."""
    from benchmarks.gpu import speed, trial
    from mirnet_core.networks.devices import best_device, training_environment
    from tests.training import test_cuda

    if best_device().type == "cpu":
        sys.exit("There is no GPU to try. `mirnet doctor` says why.")
    tests: Any = defaultTestLoader.loadTestsFromTestCase(test_cuda.OnCuda)
    crops = trial.Trial(folder, toy)
    return {
        "machine": lambda: training_environment() | {"system": sys.platform},
        **{test.id().rpartition(".")[2]: test.debug for test in tests},
        **{f"training, {recipe}": partial(crops.against_cpu, recipe) for recipe in trial.RECIPES},
        **{f"memory, {recipe}": partial(speed.peak_memory, crops, recipe) for recipe in trial.RECIPES},
        "speed": partial(speed.ratios, crops, compiling=False),
        "speed, compiled": partial(speed.ratios, crops, compiling=True),
    }


def work(folder: Path, out: Path, toy: bool) -> None:
    """Run the parts that `out` lacks. A failure ends the process, since it may have left the GPU unusable."""
    results = read_json(out)
    try:
        every_part = parts(folder, toy)
    except Exception as error:
        write_json(out, results | {"imports": without_paths(error)})
        raise
    for name, part in every_part.items():
        if name in results:
            continue
        write_json(out, results | {name: {"failed": "The process crashed, or ran out of time."}})
        faulthandler.dump_traceback_later(PART_SECONDS, exit=True)
        start = time.monotonic()
        try:
            outcome = part() or {}
        except SkipTest as reason:
            outcome = {"skipped": str(reason)}
        except Exception as error:
            outcome = without_paths(error)
        results[name] = outcome | {"seconds": round(time.monotonic() - start, 1)}
        write_json(out, results)
        print(f"{name}: {results[name]}", flush=True)
        if "failed" in outcome:
            sys.exit(1)


def without_paths(error: Exception) -> dict[str, Any]:
    """A path may hold the user's name."""
    quoted_or_not = r"""(?<=')[^']*[\\/][^']*(?=')|[^\s']*[\\/][^\s']*"""
    message = re.sub(quoted_or_not, "PATH", f"{type(error).__name__}: {error}".replace(str(Path.home()), "~"))
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames]
    return {"failed": message[:500], "at": places}


def supervise(worker: list[str], out: Path) -> bool:
    """Start the worker again after each failure, for as long as it gets further. Returns whether all went well."""
    write_json(out, {})
    deadline, finished, known = time.monotonic() + SECONDS, False, -1
    with suppress(subprocess.TimeoutExpired):
        while not finished and len(read_json(out)) > known:
            known = len(read_json(out))
            finished = subprocess.run(worker, timeout=deadline - time.monotonic(), check=False).returncode == 0
    failed = [name for name, outcome in read_json(out).items() if "failed" in outcome]
    write_json(out, {"finished": finished, "failed": failed, "parts": read_json(out)})
    print(f"{len(failed)} parts failed{'' if finished else ', and some did not run'}. The results are in {out}.")
    return finished and not failed


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("crops", type=Path, nargs="?", help="a .zip from --prepare. Default: drawn patterns")
    parser.add_argument("--prepare", type=Path, metavar="STUDY", help="only write that file, from a study's crops")
    parser.add_argument("--out", type=Path, default=Path("gpu.json"), help="the results. Default: gpu.json")
    parser.add_argument("--pretend", action="store_true", help="toy networks on a pretended GPU, to test this program")
    parser.add_argument("--worker", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    configure_process()
    if arguments.worker:
        from tests.pretend_gpu import pretending

        with pretending() if arguments.pretend else nullcontext():
            work(arguments.worker, arguments.out, arguments.pretend)
        return
    crops, study = arguments.crops, arguments.prepare
    if study and not (crops and crops.suffix == ".zip" and not crops.exists() and (study / "data/crops").is_dir()):
        parser.error("--prepare needs a study that has run up to its crops, and the name of a new .zip file")
    if crops and not study and not is_zipfile(crops):
        parser.error(f"{crops} is no file that --prepare has written")
    with TemporaryDirectory() as folder:
        if study:
            from benchmarks.gpu.trial import prepare

            prepare(study, Path(folder), arguments.pretend)
            shutil.make_archive(str(crops.with_suffix("")), "zip", folder)
            return
        if crops:
            shutil.unpack_archive(crops, folder, "zip")
        worker = [sys.executable, "-m", "benchmarks.gpu", *sys.argv[1:], "--worker", folder]
        sys.exit(not supervise(worker, arguments.out))


if __name__ == "__main__":
    main()
