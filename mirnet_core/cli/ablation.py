"""An ablation: the plan of a base and its variants, and running each as a DVC experiment."""

import hashlib
import json
import re
import sys
import time
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from dvc.api import DVCFileSystem
from pydantic import Field, field_validator

from mirnet_core.cli.params import Params, idle_settings
from mirnet_core.cli.params_file import DATA_SECTIONS, load_recipe, merged, recipe_values
from mirnet_core.cli.study import Study
from mirnet_core.errors import MirnetError, suggest
from mirnet_core.evaluation.ablation import BASE, Trial
from mirnet_core.files import read_json, write_json
from mirnet_core.imaging.io import find_files
from mirnet_core.labels.schema import Schema
from mirnet_core.progress import warn
from mirnet_core.report.style import METRICS
from mirnet_core.settings import Strict, read_yaml

PLANS = Path(__file__).parent / "plans"
MAX_VARIANTS = 100
CODE_AND_DATA = ("dvc.yaml", "stages", "mirnet_core", "data/manual_masks", "data/imported")
# Keys that are idle whenever the key that they serve is.
_READ_THROUGH = {
    "loss": ("objective.asl_rare_below", "objective.asl_margin", "objective.focal_gamma"),
    "head.softmax": ("head.cosine", "objective.ldam", "objective.class_weights", "objective.reweight_after"),
}
_UNSCORED = ("masks.review", "bundle.runs", "report.photos")

Changes = dict[str, Any]


class Plan(Strict):
    """An ablation plan: a base, and named variants of it, each given as changes to params.yaml."""

    format: Literal[1] = 1
    recipe: str | None = None  # default: the study's params.yaml as it is
    base: Changes = {}
    variants: dict[str, Changes] = Field(min_length=1, max_length=MAX_VARIANTS)
    metrics: tuple[str, ...] = Field(("macro_f1", "weighted_f1"), min_length=1)

    @classmethod
    def find(cls, name: str) -> tuple[Self, Path]:
        built_in = {path.stem: path for path in sorted(PLANS.glob("*.yaml"))}
        path = Path(name) if Path(name).is_file() else built_in.get(name)
        if path is None:
            raise MirnetError(f'There is no plan or file "{name}". {suggest(name, built_in)}')
        return cls.parse(read_yaml(path), path), path

    def settings(self, current: Changes, origin: Path, root: Path = Path()) -> dict[str, Changes]:
        """All of params.yaml for the base and for each variant, checked before anything runs.

        `current` is the params.yaml of the study in the folder `root`, and `origin` is the plan's file.
        """
        start = merged(current, recipe_values(load_recipe(self.recipe), current)) if self.recipe else current
        result = {BASE: merged(start, _nested(self.base))}
        base = Params.parse(result[BASE], f"{origin}, base")
        if base.split.folds < 2:
            raise MirnetError(f"{origin}: variants are compared fold by fold. Add `split.folds: 5` under `base`.")
        schema = Schema.load(root / base.label_schema)
        idle, equal = {BASE: _idle_keys(base, schema)}, []
        for name, changes in self.variants.items():
            where, values = f"{origin}, variant {name}", merged(result[BASE], _nested(changes))
            variant = Params.parse(values, where)
            if variant == base:
                raise MirnetError(f"{where}: this is the base already. Change or remove it.")
            if moved := [key for key in DATA_SECTIONS if values[key] != result[BASE][key]]:
                raise MirnetError(f"{where}: changing {moved[0]} would give it other folds. Move that to `base`.")
            if not (reasons := _why_equal(variant, base, schema)):
                result[name], idle[name] = values, _idle_keys(variant, schema)
            else:
                equal.append(f"{where}: left out, since it would equal the base: {reasons}")
        if len(result) == 1:
            raise MirnetError("\n".join([*equal, "That leaves no variant. Change one."]))
        for message in equal:
            warn(message)
        for message in dict.fromkeys(self._idle_changes(idle)):
            warn(f"{origin}: {message}")
        return result

    def _idle_changes(self, idle: dict[str, dict[str, str]]) -> Iterator[str]:
        """A sentence for each idle key that the plan sets. The base may set a key that only a variant reads."""
        for key, _ in _flattened(self.base):
            if all(key in keys for keys in idle.values()):
                yield _no_effect(key, idle[BASE][key])
        for name, keys in idle.items():
            yield from (_no_effect(key, keys[key]) for key, _ in _flattened(self.variants.get(name, {})) if key in keys)

    @field_validator("base", mode="before")
    @classmethod
    def _accept_empty_base(cls, base: Any) -> Any:
        return base or {}

    @field_validator("variants")
    @classmethod
    def _check_names(cls, variants: dict[str, Changes]) -> dict[str, Changes]:
        for name in variants:
            if name == BASE or not name.strip() or not name.isprintable():
                raise ValueError(f"{name!r} cannot name a variant. Choose another name.")
        return variants

    @field_validator("metrics", mode="before")
    @classmethod
    def _check_metrics(cls, metrics: Any) -> Any:
        metrics = metrics if isinstance(metrics, list | tuple) else [metrics]
        if unknown := [str(metric) for metric in metrics if str(metric) not in METRICS]:
            raise ValueError(f'there is no metric "{unknown[0]}". {suggest(unknown[0], METRICS)}')
        return list(dict.fromkeys(metrics))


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
        study, current = self._study, dict(_flattened(self._current))
        changes = [
            f"--set-param={'' if key in current else '+'}{key}={json.dumps(value, ensure_ascii=False)}"
            for key, value in _flattened(settings)
            if current.get(key) != value
        ]
        # A temporary copy holds only what git tracks.
        untracked = study.git("ls-files", "--others", "--exclude-standard", "-z").split("\0")
        copies = [f"--copy-paths={path}" for path in untracked if self._is_input(path)]
        if study.git("for-each-ref", f"refs/exps/*/*/{name}"):  # finished, but stopped before it was recorded
            study.dvc("exp", "remove", name)
        print(f"Running the experiment {name}.", flush=True)
        start = time.monotonic()
        study.watch(
            sys.executable, "-m", "dvc", "exp", "run", "--temp", f"--name={name}", *changes, *copies, "evaluate"
        )
        seconds = time.monotonic() - start

        commit = study.git("for-each-ref", "--format=%(objectname)", f"refs/exps/*/*/{name}").split()[0]
        files = DVCFileSystem(str(study.root), rev=commit)
        runs, validation, audit = (
            json.loads(files.read_bytes(f"/metrics/{path}.json"))
            for path in ("detail/runs", "detail/validation", "audit")
        )
        return Trial(
            experiment=name,
            seconds=round(seconds, 1),
            runs=runs["validation"]["runs"],
            baselines={baseline: card["figures"] for baseline, card in validation["baselines"].items()},
            synthetic=validation["synthetic"],
            notes=[each["note"] for each in audit["sources"].values() if each["note"] and each["role"] == "train"],
        )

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


def _why_equal(variant: Params, base: Params, schema: Schema) -> str:
    """Why none of the variant's differences from the base has an effect, or nothing if one has.

    Idle differences are undone one by one, since undoing one can leave another idle.
    """
    theirs, sentences = dict(_flattened(base.model_dump())), []
    changed = [key for key, value in _flattened(variant.model_dump()) if value != theirs.get(key)]
    while changed:
        idle = _idle_keys(variant, schema) | dict.fromkeys(_UNSCORED, "an ablation compares only out-of-fold scores")
        for key in changed:
            undone = _with_value(variant, key, theirs.get(key))
            # A key at its default is never called idle, so look at both of its values.
            if reason := idle.get(key) or _idle_keys(undone, schema).get(key):
                break
        else:
            return ""
        variant = undone
        changed.remove(key)
        sentences.append(_no_effect(key, reason))
    return " ".join(sentences)


def _idle_keys(params: Params, schema: Schema) -> dict[str, str]:
    """The reason why each idle key has no effect."""
    reasons, changed = {}, dict(_flattened(params.model_dump(exclude_defaults=True)))
    for message in idle_settings(params, schema):
        keys, reason = re.split(" ha(?:s|ve) no effect, because ", message.removesuffix("."), maxsplit=1)
        for key in keys.split(", "):
            reasons[key] = reason
            reasons |= {part: reason for part in _READ_THROUGH.get(key, ()) if part in changed}
    return reasons


def _no_effect(key: str, reason: str) -> str:
    return f"{key} has no effect, because {reason}."


def _with_value(settings: Any, key: str, value: Any) -> Any:
    """A copy with the dotted `key` changed. It is not validated, since it may lie between two valid ones."""
    name, _, rest = key.partition(".")
    return settings.model_copy(update={name: _with_value(getattr(settings, name), rest, value) if rest else value})


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _nested(changes: Changes) -> Changes:
    """`train.epochs: 3` and `train: {epochs: 3}` mean the same."""
    result: Changes = {}
    for key, value in _flattened(changes):
        for part in reversed(key.split(".")):
            value = {part: value}
        result = merged(result, value)
    return result
