"""Driving a study as its user would, through the real `mirnet`, `dvc` and `git`."""

import json
import os
import re
import shlex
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


def tutorial_steps():
    """The tutorial's commands in two lists: as far as its first commit, and from there."""
    page = Path(__file__).parents[1] / "docs/tutorial.md"
    lines = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)).splitlines()
    commit = next(number for number, line in enumerate(lines, 1) if line.startswith("git commit"))
    return lines[:commit], lines[commit:]


def follow(lines, folder, home):
    """Run commands as a reader would type them in `folder`, but with the tiny recipe. Returns each one's output."""
    outputs = {}
    for line in lines:
        words = [word.replace("~", home.as_posix()) for word in shlex.split(line.replace("~/tongues", "~/mine"))]
        if words[0] == "cd":
            folder = folder / words[1]
        else:
            outputs[line] = Study(folder).run(*words, *(["--recipe", TINY] if "init" in words else []))
    return outputs


def build_tiny_study(folder):
    """Made by the tutorial from a user's own folder, which is deleted afterwards: the study must not need it."""
    write_demo(folder / "drawn", DemoSettings(photos=70, unlabelled=0, size=96))
    (folder / "drawn/labelled").rename(folder / "mine")
    table = pd.read_csv(folder / "mine/labels.csv", dtype=str)
    table[["photo", "subject", "sex", *LABELS]].to_csv(folder / "mine/labels.csv", index=False)
    follow(tutorial_steps()[0], folder, folder)
    shutil.rmtree(folder / "mine")
