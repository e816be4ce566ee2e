"""Running an ablation's variants, and listing each as a DVC experiment of the study."""

import os
import re
import subprocess
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.ablation import BASE, VariantScores
from mirnet_core.experiments.plan import with_every_bundle
from mirnet_core.experiments.results import EXPERIMENT_FILES, StoredValidation, read_facts
from mirnet_core.experiments.runner import Job, Runner
from mirnet_core.experiments.snapshot import Snapshot
from mirnet_core.files import write_json
from mirnet_core.inference.overwriting import Output
from mirnet_core.progress import warn
from mirnet_core.report.ablation import FILES
from mirnet_core.study.study import Study

SYNTHETIC = "The data is synthetic, so this is no evidence of accuracy."
IDENTITY = {f"GIT_{who}_{what}": "mirnet" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


@dataclass
class Ablation:
    """The scores of the variants that have finished, and what a reader must know of them."""

    variants: dict[str, VariantScores] = field(default_factory=dict)
    failed: list[str] = field(default_factory=list)
    data: str = ""  # a sentence that names the photos
    caveats: list[str] = field(default_factory=list)


def run_ablation(study: Study, plan: str, settings: Mapping[str, dict[str, Any]], wanted: Collection[str]) -> Ablation:
    """Run the base and the `wanted` variants, unless they have finished before. `settings` has the base first."""
    ablation = Ablation()
    with Snapshot.take(study, f"ablate-{plan}", with_every_bundle(settings)) as snapshot:
        experiments, runner = Experiments(snapshot), Runner(snapshot)
        for name, values in settings.items():
            job = Job(values)
            folder = runner.folder(job)
            if folder.exists():
                print(f"{name}: done before.")
            elif name == BASE or name in wanted:
                print(f"Running {name}.")
                try:
                    runner.run(job)
                except MirnetError as error:
                    if name == BASE:
                        raise
                    warn(f"{name}: {error} The other variants go on.")
                    ablation.failed.append(name)
            if folder.exists():
                experiment = experiments.add(f"{plan} {name}", folder)
                validation = StoredValidation.read(folder).validation
                seconds = sum(run.seconds for run in read_facts(folder))
                ablation.variants[name] = VariantScores.of(validation, experiment, seconds)
        base = StoredValidation.read(runner.folder(Job(settings[BASE])))
    ablation.variants[BASE].add_baselines(base.validation)
    notes = [source["note"] for source in base.sources.values() if source["note"]]
    ablation.data = base.describe()
    ablation.caveats = [SYNTHETIC, *notes] if base.synthetic else notes
    return ablation


def tables_output(study: Study, folder: Path, force: bool) -> Output:
    """Stop if the user's own or edited file is in a table's place. One that git has as it is cannot be lost."""
    if folder.is_file():
        raise MirnetError(f"--out {folder}: this is a file. Give a folder.")
    output, tables = Output("--out", folder, force), [folder / name for name in FILES]
    committed = {line.split()[2] for line in study.git("ls-tree", "-r", "HEAD").splitlines()}
    present = [table for table in tables if table.is_file()]
    output.adopt(table for table in present if study.git("hash-object", str(table.resolve())).strip() in committed)
    output.protect(tables)
    return output


class Experiments:
    """Commits finished jobs where `dvc exp show` finds them. The study's own branch and index stay as they are."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._root, self._index = snapshot.study.root, snapshot.root / "git-index"
        self._head = self._git("rev-parse", "HEAD")
        inside = [name for name in snapshot.inputs if (self._root / name).resolve().is_relative_to(self._root)]
        own = [name for name in inside if not name.startswith("data/")]  # DVC keeps those
        untracked = self._git("ls-files", "--others", "--exclude-standard", "-z", "--", *own, "data/*.dvc")
        self._git("read-tree", self._head)
        self._git("add", "--update")
        self._git("update-index", "--add", "--", *untracked.split("\0")[:-1])
        # The study's own figures would pass for each variant's, and `dvc exp apply` would bring removed files back.
        write_json(empty := snapshot.root / "empty.json", {})
        for name in ("metrics/test.json", "metrics/segmentation.json"):
            self._stage(name, empty)

    def add(self, title: str, results: Path) -> str:
        """Returns the experiment's name."""
        words = re.sub("[^A-Za-z0-9]+", "-", title).strip("-")[:60]
        name = f"{words}-{results.name}".lstrip("-")
        for file in EXPERIMENT_FILES:
            self._stage(file, results / file)
        commit = self._git("commit-tree", "--no-gpg-sign", "-p", self._head, "-m", name, self._git("write-tree"))
        self._git("update-ref", f"refs/exps/{self._head[:2]}/{self._head[2:]}/{name}", commit)
        return name

    def _stage(self, name: str, content: Path) -> None:
        self._git("update-index", "--add", "--cacheinfo", "100644", self._git("hash-object", "-w", str(content)), name)

    def _git(self, *arguments: str) -> str:
        environment = os.environ | IDENTITY | {"GIT_INDEX_FILE": str(self._index)}
        done = subprocess.run(["git", *arguments], cwd=self._root, env=environment, capture_output=True, check=False)
        if done.returncode:
            raise MirnetError(f"`git {arguments[0]}` failed:\n{os.fsdecode(done.stderr)}")
        return os.fsdecode(done.stdout).strip()
