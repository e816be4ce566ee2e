"""A study's dvc.yaml as a graph: what each stage reads and writes, and which stages it waits for."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, Self

from mirnet_core.settings import read_yaml


@dataclass(frozen=True)
class Pipeline:
    """The stages of a dvc.yaml, by name."""

    stages: dict[str, Any]

    @classmethod
    def load(cls, root: Path) -> Self:
        return cls(read_yaml(root / "dvc.yaml")["stages"])

    def without(self, names: Iterable[str]) -> Self:
        """The pipeline in which these stages' outputs are plain files, which nothing makes again."""
        return type(self)({name: stage for name, stage in self.stages.items() if name not in names})

    def listed(self, name: str, *kinds: str) -> list[str]:
        """A stage's `deps`, `params`, `outs` or `metrics`."""
        stage = self.stages[name].get("do", self.stages[name])
        entries = (entry for kind in kinds for entry in stage.get(kind, []))
        return [entry if isinstance(entry, str) else next(iter(entry)) for entry in entries]

    def writers(self, path: str) -> list[str]:
        """The stages that write this file, a folder that holds it, or something inside it."""

        def overlaps(out: str) -> bool:
            return f"{out}/".startswith(f"{path}/") or path.startswith(f"{out}/")

        return [name for name in self.stages if any(map(overlaps, self.listed(name, "outs", "metrics")))]

    def needed_for(self, target: str) -> list[str]:
        """`target`, and every stage that it waits for."""
        needed = [target]
        for name in needed:
            for path in self.listed(name, "deps"):
                needed += [writer for writer in self.writers(path) if writer not in needed]
        return needed

    def values(self, name: str, settings: dict[str, Any]) -> dict[str, Any]:
        """The value in `settings` of each key that a stage lists."""
        return {key: reduce(getitem, key.split("."), settings) for key in self.listed(name, "params")}

    @property
    def frozen(self) -> list[str]:
        """The stages that `dvc freeze` keeps from running."""
        return [name for name, stage in self.stages.items() if stage.get("frozen")]

    def inputs(self, target: str) -> list[str]:
        """The files that `target` needs and no stage writes, but for params.yaml and those that it names."""
        paths = {path for name in self.needed_for(target) for path in self.listed(name, "deps")}
        return sorted(path for path in paths - {"params.yaml"} if "${" not in path and not self.writers(path))
