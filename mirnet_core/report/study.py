"""All that the report is made from."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, UInt8

from mirnet_core.datasets.catalogue import were_seen
from mirnet_core.datasets.cells import plain
from mirnet_core.datasets.folds import Fold
from mirnet_core.evaluation.cohort import Scored, facts
from mirnet_core.evaluation.postprocess import PostProcessor
from mirnet_core.labels.graph import LabelGraph
from mirnet_core.labels.schema import Group, Label, Schema
from mirnet_core.labels.table import UNKNOWN, Truth
from mirnet_core.report.style import BASELINES, COLOUR_VOTE

FEWEST_SUBJECTS = 5  # who must share a covariate's value for the report to show it


@dataclass(frozen=True)
class Pictures:
    """Everything that shows a patient. Sheets are JPEG files' contents, by what they show."""

    test_crops: UInt8[np.ndarray, "photo height width 3"]
    worst_masks: list[bytes]
    kept_drafts: list[bytes]
    rejected_drafts: list[bytes]
    mask_review: list[bytes]
    colour_review: list[bytes]
    reconstructions: list[bytes]


class Names:
    """The display names of a schema's groups and labels, in English and Chinese."""

    schema: Schema

    def _english(self, key: str, named: Group | Label) -> str:
        return named.name or _in_words(key)

    def _name(self, key: str, named: Group | Label) -> str:
        name = self._english(key, named)
        return name if named.zh in ("", name) else f"{name} {named.zh}"

    @cached_property
    def group_names(self) -> dict[str, str]:
        return {key: self._name(key, group) for key, group in self.schema.groups.items()}

    @cached_property
    def label_names(self) -> list[str]:
        """Each label's name without its group's, for places that show the group already."""
        return [self._name(key, label) for group in self.schema.groups.values() for key, label in group.labels.items()]

    @cached_property
    def full_names(self) -> dict[str, str]:
        """Each label's name after its group's, by the label's id."""
        groups = [self._english(key, group) for key, group in self.schema.groups.items() for _ in group.labels]
        parts = zip(self.schema.ids, groups, self.label_names, strict=True)
        # Columns of yes and no are drafted into a group called labels, which tells a reader nothing.
        return {label: name if group == "labels" else f"{group}: {name}" for label, group, name in parts}

    def names_of(self, ids: Collection[str]) -> list[str]:
        """The labels' full names, or their group's name where they are all of it."""
        names = []
        for key, columns in self.schema.columns.items():
            own = [self.schema.ids[column] for column in columns if self.schema.ids[column] in ids]
            whole = len(own) == len(columns) > 1 and self.group_names[key] != "labels"
            names += [self.group_names[key]] if whole else [self.full_names[id_] for id_ in own]
        return names

    def with_names(self, text: str) -> str:
        """The text with each label's id replaced by its name."""
        quoted = {label: f"“{name}”" for label, name in self.full_names.items()}
        return re.sub(r"(?<![\w./])\w+\.\w+", lambda word: quoted.get(word[0], word[0]), text)


@dataclass(frozen=True)
class EnglishNames(Names):
    """The names as they stand in an English sentence."""

    schema: Schema

    def _english(self, key: str, named: Group | Label) -> str:
        name = super()._english(key, named)
        return name.lower() if name[1:].islower() else name

    _name = _english


@dataclass(frozen=True)
class Preparation(Names):
    """What is known of the stages that need no labels."""

    schema: Schema
    audit: dict[str, Any]
    settings: dict[str, Any]  # those that had an effect, by dotted key
    usable: Bool[np.ndarray, " photo"]  # a tongue was found in the fit photo
    segmentation: dict[str, dict[str, Any]]  # by source
    drafts: list[dict[str, Any]]  # the verdict on each model-made mask
    whole_photos: int  # fit photos in which nothing outlined the tongue
    target: str | None  # what is outlined, such as "tongue"; None in a study of whole photos
    given_masks: int  # fit photos that came with a mask
    manual_masks: int  # and those whose mask the user corrected
    corrects_colour: bool  # by the surroundings
    corrected: int  # fit photos that this changed
    cameras: dict[str, str]  # what each declared camera's curve does, if any has one
    charted: int  # fit photos that were corrected by a colour chart instead
    pictures: Pictures | None

    @cached_property
    def synthetic_sources(self) -> list[str]:
        return [name for name, source in self.audit["sources"].items() if source["synthetic"]]


@dataclass(frozen=True)
class Study(Preparation):
    """A finished study's data, scores and pictures."""

    fit_truth: Truth
    fit_records: pd.DataFrame
    folds: list[Fold]
    graph: LabelGraph  # the first fold's
    test: Scored  # the whole test pack, external sources included
    fingerprint: str
    postprocessor: PostProcessor  # the bundle's
    detail: dict[str, Any]  # the scoresheet's files, by stem
    specialists: dict[str, list[dict[str, Any]]]  # by run
    curves: dict[str, pd.DataFrame]  # by stage
    provenance: dict[str, str]
    bundled: list[str]  # the runs that the test figures score
    warnings: pd.Series  # of each photo's quality, as in measurements.csv
    flags_unfamiliar: bool
    version: str

    ranked = True  # the answers come with probabilities

    @cached_property
    def english(self) -> EnglishNames:
        return EnglishNames(self.schema)

    @property
    def lacks_labels(self) -> bool:
        """Whether any labelled photo has a label that is unknown."""
        unknown = np.concatenate([self.fit_truth, self.test.truth]) == UNKNOWN
        return bool(unknown[~unknown.all(1)].any())

    @property
    def excluded(self) -> int:
        """The photos that were read, but left out for their link to a test photo."""
        return int(sum(each["photos"] - each["fit"] - each["test"] for each in self.audit["sources"].values()))

    @property
    def poor_photos(self) -> int:
        return int(self.warnings.count())

    @cached_property
    def faults(self) -> dict[str, int]:
        """How many photos have each fault, such as "too bright"."""
        return dict(Counter(fault for cell in self.warnings.dropna() for fault in _in_words(cell).split("; ")))

    @property
    def seen_before(self) -> int:
        """The photos that are in no score, since an imported bundle was fitted on them or on their subjects."""
        return int(were_seen(self.fit_records).sum() + were_seen(self.test.records).sum())

    def is_rare(self, trait: str, value: object) -> bool:
        """Whether so few subjects have this value that it could identify them, however the trait is spelt."""
        return (plain(trait), value) in self._rare_values

    @cached_property
    def _rare_values(self) -> set[tuple[str, str]]:
        records = pd.concat([self.fit_records, self.test.records], ignore_index=True)
        subjects = pd.Series([*self.fit_records["cluster"], *(-1 - self.test.subjects)])  # each side numbers its own
        counts = {str(trait): subjects.groupby(values).nunique() for trait, values in facts(records).items()}
        return {(plain(trait), value) for trait, own in counts.items() for value in own.index[own < FEWEST_SUBJECTS]}

    @cached_property
    def external(self) -> dict[str, Scored]:
        return self.test.by(self.test.records["source"].where(self.test.records["role"] == "external"))

    @cached_property
    def external_cards(self) -> dict[str, dict[str, Any]]:
        """The scorecard of each external source that has labels."""
        cards = {name: self.detail["sources"][name] for name in self.external}
        return {name: card for name, card in cards.items() if card["figures"]["macro_f1"] is not None}

    @cached_property
    def costliest_change(self) -> tuple[str, float] | None:
        """The simulated camera change that clearly lowers macro F1 the most, and by how much."""
        changes = self.detail.get("robustness", {}).get("changes", {})
        differences = {name: row["difference"] for name, row in changes.items()}
        costs = {name: -each["gain"] for name, each in differences.items() if (each["high"] or 0) < 0}
        return max(costs.items(), key=lambda item: item[1], default=None)

    @cached_property
    def specialists_tried(self) -> list[dict[str, Any]]:
        """The further networks that were trained for the bundle's runs."""
        return [each for run in self.bundled for each in self.specialists.get(run, []) if each["name"] != COLOUR_VOTE]

    @cached_property
    def specialised(self) -> set[str]:
        """The labels that the bundle's specialists answer for."""
        return {label for each in self.specialists_tried if each["used"] for label in each["labels"]}

    @cached_property
    def voted(self) -> set[str]:
        """The labels on which the bundle's colour regression votes."""
        votes = [each for run in self.bundled for each in self.specialists.get(run, []) if each["name"] == COLOUR_VOTE]
        return {label for each in votes if each["used"] for label in each["labels"]}

    @cached_property
    def held_out(self) -> Scored:
        """The photos that the headline figures score."""
        return self.test.internal()

    @cached_property
    def cards(self) -> dict[str, dict[str, Any]]:
        """The scorecard of the model and of each baseline, by its name."""
        card = self.detail["test"]
        return {"Model": card} | {name: card["baselines"][key] for key, name in BASELINES.items()}

    @cached_property
    def notes(self) -> dict[str, str]:
        """What a reader must know about a source's labels."""
        return {name: source["note"] for name, source in self.audit["sources"].items() if source.get("note")}


@dataclass(frozen=True)
class Batch(Names):
    """The scores of `mirnet evaluate` on one folder."""

    schema: Schema
    held_out: Scored
    card: dict[str, Any]
    system: str  # whose answers these are
    data: str  # the folder's name
    predictions: pd.DataFrame  # the system's, a row for each photo

    pictures = None

    def is_rare(self, trait: str, value: object) -> bool:
        """No value is hidden, since this page names the photos anyway."""
        return False

    @property
    def ranked(self) -> bool:
        """Whether the answers come with probabilities."""
        return "calibration" in self.card

    @cached_property
    def cards(self) -> dict[str, dict[str, Any]]:
        """The scorecard of each system and baseline, by its name."""
        baselines, other = self.card["baselines"], self.card.get("predictions")
        cards = {self.system: self.card} | {name: baselines[key] for key, name in BASELINES.items() if key in baselines}
        return cards | ({other["file"]: other} if other else {})


def _in_words(key: str) -> str:
    return re.sub(r"(?<=[^_])_(?=[^_])", " ", key)
