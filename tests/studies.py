"""Driving a study as its user would, through the real `mirnet`, `dvc` and `git`."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mirnet_core.datasets.demo.writing import DemoSettings, write_demo
from mirnet_core.params.nesting import assign
from mirnet_core.study.params_file import ParamsFile

STAND_INS = "MIRNET_TEST_STAND_INS"  # where a fork server runs, this variable names the folder of its stand-ins
TINY = Path(__file__).with_name("tiny.yaml")
# A few of the demo set's, since calibration, baselines and figures cost time by the label.
LABELS = ("body_color.pale", "body_color.red", "shape.spots", "shape.cracks", "coating.thin", "coating.thick")
IDENTITY = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


@dataclass(frozen=True)
class Study:
    root: Path

    @property
    def bundle(self):
        return self.root / "models/bundle"

    @property
    def environment(self):
        own = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
        return (
            own
            | IDENTITY
            | {"PYTHONIOENCODING": "utf-8", "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        )

    def run(self, *command, fails=False, fork=True):
        environment = self.environment
        if fork and STAND_INS in os.environ:
            environment["PATH"] = f"{os.environ[STAND_INS]}{os.pathsep}{environment['PATH']}"
        program = shutil.which(command[0], path=environment["PATH"])  # Windows would search our own PATH
        done = subprocess.run(
            [program or command[0], *map(str, command[1:])],
            cwd=self.root,
            env=environment,
            stdout=-1,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        assert bool(done.returncode) == fails, done.stdout
        return done.stdout

    def repro(self, *targets):
        """The stages that ran, but for `code` and `settings`, which run after any edit of code or params.yaml."""
        return set(re.findall(r"Running stage '(.+)'", self.run("dvc", "repro", *targets))) - {"code", "settings"}

    def set(self, **sections):
        with ParamsFile(self.root / "params.yaml").editing() as document:
            list(assign(document, sections))

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", "Results")

    def json(self, name):
        return json.loads((self.root / name).read_bytes())

    def files(self, folder):
        paths = (self.root / folder).rglob("*")
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths if path.is_file()}

    def copy(self, root):
        shutil.copytree(self.root, root, symlinks=True)
        return Study(root)


def build_tiny_study(folder):
    """Made from a user's own folder, which is deleted afterwards: the study must not need it."""
    write_demo(folder / "drawn", DemoSettings(photos=70, unlabelled=0, size=96))
    (folder / "drawn/labelled").rename(folder / "mine")
    table = pd.read_csv(folder / "mine/labels.csv", dtype=str)
    table[["photo", "subject", "sex", *LABELS]].to_csv(folder / "mine/labels.csv", index=False)
    Study(folder).run("mirnet", "init", "study", "--data", "mine", "--recipe", TINY)
    shutil.rmtree(folder / "mine")
    study = Study(folder / "study")
    study.repro()
    study.commit()
