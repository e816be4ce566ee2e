"""What the template of the methods is written with: the settings in use, the networks' names, and citations."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mirnet_core.settings import read_yaml

LITERATURE = Path(__file__).parent / "templates/literature.yaml"
# These settings do nothing at 1, as others do nothing at 0.
OFF_AT_ONE = {"least_area", "layer_decay", "accumulate", "below_f1", "chance", "processes", "machines"}
OFF_AT_ONE |= {"encoder_rate", "backbone_rate"}


class Methods:
    """Gives the template each setting, and notes which of those that are switched on it has left `undescribed`."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings, self._literature = settings, read_yaml(LITERATURE)
        off = {key for key, value in settings.items() if value == 1 and key.rpartition(".")[2] in OFF_AT_ONE}
        self._on = {key for key, value in settings.items() if value} - off
        self.undescribed = {key: settings[key] for key in sorted(self._on)}
        self.references: list[str] = []

    def __call__(self, key: str) -> Any:
        """The setting's value, or None if it had no effect."""
        self.undescribed.pop(key, None)
        return self._settings.get(key)

    def say(self, key: str, phrase: str = "#") -> str:
        """The phrase with the setting's value for `#`, or as a percentage for `#%`."""
        value = self(key)
        if "#%" in phrase:
            value *= 100
        text = f"{value:,g}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)
        return phrase.replace("#", text)

    def those(self, phrases: Mapping[str, str], sentence: str = "#") -> str:
        """The sentence with a list of the phrases whose settings are on. It is empty if none is."""
        said = [self.say(key, phrase) for key, phrase in phrases.items() if key in self._on]
        return sentence.replace("#", listed(said)) if said else ""

    def cite(self, key: str) -> str:
        reference = self._literature["references"][key]
        if reference not in self.references:
            self.references.append(reference)
        return f"[{self.references.index(reference) + 1}]"

    def cite_labels(self, schema: str) -> str:
        """A phrase that cites where a schema's labels are defined, if that is known."""
        paper = self._literature["labels"].get(schema)
        return f", as defined for {schema} {self.cite(paper)}" if paper else ""

    def network(self, model: str) -> str:
        """The published name of a timm or hub model, with its citation. An unknown one keeps its id."""
        for pattern, (name, paper) in self._literature["networks"].items():
            if found := re.search(pattern, model):
                return f"{name.format(*map(str.title, found.groups()))} {self.cite(paper)}"
        return f"the network “{model}”"

    def start(self, weights: str) -> str:
        """What a network started from, given the id of its weights."""
        starts = self._literature["weights"].items()
        return next((words for pattern, words in starts if re.search(pattern, weights)), "its published weights")


def listed(items: Iterable[str]) -> str:
    *others, final = items
    return f"{', '.join(others)} and {final}" if others else final
