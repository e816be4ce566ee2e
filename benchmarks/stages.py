"""A study's time, stage by stage: `python -m benchmarks.stages STUDY [arguments of dvc repro, such as --force]`."""

import re
import subprocess
import sys
import time

import psutil

if __name__ == "__main__":
    dvc = psutil.Popen(["dvc", "repro", *sys.argv[2:]], cwd=sys.argv[1], stdout=subprocess.PIPE, encoding="utf-8")
    start, stage, before = time.monotonic(), "", 0.0
    print("Processor seconds:")
    for line in dvc.stdout:
        times = dvc.cpu_times()  # those of a stage count once it has ended
        of_stages = times.children_user + times.children_system
        if stage and of_stages > before:
            print(f"{stage:24}{of_stages - before:8.1f}", flush=True)
        if running := re.match(r"Running stage '(.+)'", line):
            stage = running[1]
        before = of_stages
    of_dvc = times.user + times.system
    print(f"{'DVC itself':24}{of_dvc:8.1f}\n{'in all':24}{of_stages + of_dvc:8.1f}")
    print(f"On the clock: {time.monotonic() - start:.0f} seconds.")
    sys.exit(dvc.wait())
