"""Running each variant of an ablation as a DVC experiment."""

import hashlib
import json
import math
import re
import sys
import time
from functools import cached_property
from pathlib import Path
from typing import Any

from mirnet_core.evaluation.ablation import Scores, Trial
from mirnet_core.evaluation.cohort import Scored
from mirnet_core.evaluation.validation import Validation
from mirnet_core.experiments.revisions import Revision
from mirnet_core.files import read_json, write_json
from mirnet_core.imaging.io import find_files
from mirnet_core.params.nesting import flattened
from mirnet_core.settings import read_yaml
from mirnet_core.study.study import Study

CODE_AND_DATA = ("dvc.yaml", "stages", "mirnet_core", "data/manual_masks", "data/imported")


class Experiments:
    """Runs each variant as a DVC experiment, in a temporary copy of the study."""

    def __init__(self, study: Study) -> None:
        self._study, self._current = study, study.params.read()

    def trial(self, title: str, settings: dict[str, Any]) -> Trial:
        """A finished experiment with the same settings, code and data is not run again."""
        key = hashlib.sha256(json.dumps([settings, self._inputs], sort_keys=True).encode()).hexdigest()[:12]
        record = self._study.root / f".dvc/tmp/ablations/{key}.json"
        if record.exists():
            print(f"{title}: done before.")
        else:
            name = f"{re.sub('[^A-Za-z0-9]+', '-', title).strip('-')[:60]}-{key}".lstrip("-")
            write_json(record, self._run(name, settings).model_dump())
        return Trial.parse(read_json(record), record)

    def _run(self, name: str, settings: dict[str, Any]) -> Trial:
        study, current = self._study, dict(flattened(self._current))
        changes = [
            f"--set-param={'' if key in current else '+'}{key}={json.dumps(value, ensure_ascii=False)}"
            for key, value in flattened(settings)
            if current.get(key) != value
        ]
        # A temporary copy holds only what git tracks.
        untracked = study.git("ls-files", "--others", "--exclude-standard", "-z").split("\0")
        copies = [f"--copy-paths={path}" for path in untracked if self._is_input(path)]
        if study.git("for-each-ref", f"refs/exps/*/*/{name}"):  # finished, but stopped before it was recorded
            study.dvc("exp", "remove", name)
        print(f"Running the experiment {name}.", flush=True)
        start = time.monotonic()
        flags = "--temp", f"--name={name}", *changes, *copies
        study.watch(sys.executable, "-m", "dvc", "exp", "run", *flags, self._last_stage)
        seconds = time.monotonic() - start

        revision = Revision.load(study, name)
        validation = revision.validation
        return Trial(
            experiment=name,
            seconds=round(seconds, 1),
            runs={run: _scores(validation, validation.fit.score(each)) for run, each in validation.runs.items()},
            baselines={baseline: _scores(validation, scored) for baseline, scored in validation.baselines.items()},
            synthetic=revision.synthetic,
            notes=[source["note"] for source in revision.sources.values() if source["note"]],
            data=revision.describe(),
        )

    @cached_property
    def _last_stage(self) -> str:
        """No test photo is scored up to here. In the first release's pipeline, specialists predicts the folds."""
        return "validate" if "validate" in read_yaml(self._study.root / "dvc.yaml")["stages"] else "specialists"

    @cached_property
    def _named(self) -> list[str]:
        sources = self._current["sources"].values()
        return [*CODE_AND_DATA, self._current["schema"], *(source["layout"] for source in sources)]

    def _is_input(self, path: str) -> bool:
        return path == "dvc.lock" or any(Path(path).is_relative_to(each) for each in [*self._named, "data/raw"])

    @cached_property
    def _inputs(self) -> str:
        """Photos count by their size and time, since reading them all would be slow."""
        root, digest = self._study.root, hashlib.sha256()
        for place in (root / name for name in self._named):
            for path in find_files(place) if place.is_dir() else [place]:
                if path.suffix != ".pyc" and path.exists():
                    digest.update(path.name.encode(errors="replace") + path.read_bytes())
        for source in self._current["sources"].values():
            if not source["path"].startswith("data/demo/"):  # that follows from the settings
                stamps = [(path, path.stat()) for path in find_files(root / source["path"])]
                digest.update(ascii([(path.name, stat.st_size, stat.st_mtime_ns) for path, stat in stamps]).encode())
        return digest.hexdigest()


def _scores(validation: Validation, scored: Scored) -> Scores:
    return {name: value if math.isfinite(value) else None for name, value in validation.figures(scored).items()}
