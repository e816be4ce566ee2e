"""A study's params.yaml: reading it, applying a recipe to it, and migrating it to a new version."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mirnet_core.datasets.settings import Source
from mirnet_core.errors import MirnetError, first_few
from mirnet_core.files import replacing
from mirnet_core.params.nesting import assign, flattened, round_trip_yaml
from mirnet_core.params.recipe import TEMPLATE, recipe_values
from mirnet_core.settings import read_yaml

DEMO = "data/demo/"
# Where a new setting's default would change an older study's results, that study gets this value in its place.
AS_BEFORE = {"split": {"stable": False}, "correct": {"chart": False, "cameras": False}}
# Settings that an earlier version had, by section.
RETIRED: dict[str, tuple[str, ...]] = {"segmenter": ("second_round",)}


@dataclass(frozen=True)
class ParamsFile:
    """A study's params.yaml, edited with its comments intact."""

    path: Path

    def read(self) -> dict[str, Any]:
        values = read_yaml(self.path)
        if not isinstance(values, dict):
            raise MirnetError(f"{self.path}: expected `key: value` lines. `git checkout params.yaml` restores it.")
        return values | {"sources": values.get("sources") or {}}

    def require_every_key(self) -> None:
        expected = read_yaml(TEMPLATE / "params.yaml") | {"sources": {}}
        if missing := sorted(dict(flattened(expected)).keys() - dict(flattened(self.read())).keys()):
            raise MirnetError(f"{self.path} lacks {first_few(missing)}. Put that back, or let `mirnet update` add it.")

    def sources(self) -> dict[str, Source]:
        if not isinstance(sources := self.read()["sources"], dict):
            raise MirnetError(f"{self.path}, sources: found {sources!r}. Remove that, and run `mirnet add NAME PATH`.")
        return {name: Source.parse(keys, self.path, f"sources.{name}") for name, keys in sources.items()}

    def own_sources(self) -> dict[str, Source]:
        """The sources but for the demo set's."""
        return {name: source for name, source in self.sources().items() if not source.path.startswith(DEMO)}

    def fit_sources(self) -> dict[str, Source]:
        """The user's sources that models are fitted on: all but the external ones."""
        return {name: source for name, source in self.own_sources().items() if source.role != "external"}

    def trains_on_demo(self) -> bool:
        return all(source.role != "train" for source in self.own_sources().values())

    @contextmanager
    def editing(self) -> Iterator[Any]:
        self.read()  # for its error messages
        yaml = round_trip_yaml()
        document = yaml.load(self.path)
        yield document
        with replacing(self.path) as partial:
            yaml.dump(document, partial)

    def use(self, recipe: Mapping[str, Any]) -> list[str]:
        """Set what the data leaves open to the recipe's values. Returns a line for each value that changed."""
        with self.editing() as document:
            return assign(document, recipe_values(recipe, document))

    def migrate(self) -> None:
        """Add the settings that an earlier version lacked, with values that keep its results, and drop retired ones."""
        defaults = round_trip_yaml().load(TEMPLATE / "params.yaml")
        assign(defaults, AS_BEFORE)
        with self.editing() as document:
            pretrain = document.get("pretrain") or {}
            if "size" not in pretrain and pretrain.get("enabled") is False:  # version 0.1.0 then ignored the weights
                pretrain["weights"] = "random"
            _add_missing(document, defaults)
            for section, keys in defaults.items():
                if section != "sources" and isinstance(keys, Mapping) and isinstance(document[section], Mapping):
                    _add_missing(document[section], keys)
                    for key in RETIRED.get(section, ()):
                        document[section].pop(key, None)


def _add_missing(document: Any, defaults: Any) -> None:
    for key in defaults:
        if key not in document:
            document[key] = defaults[key]
            if key in defaults.ca.items:
                document.ca.items[key] = defaults.ca.items[key]
