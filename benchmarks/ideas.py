"""Ideas for the `cpu` recipe, scored on a finished study's fit photos: `python -m benchmarks.ideas STUDY IDEA...`.

The fit photos are dealt into three folds. Seed 0 trains without the first and is scored on it, and seed 1 likewise on
the second. Each third of a scored fold in turn fits the votes' weights, calibration and thresholds for the other two.

An idea is a list of changes to BASE, joined by commas: `section.key=value`, a view of benchmarks/views.py, or a word:
    stages       the head also reads two earlier stages of the backbone
    cumulative   one score and two cut points for each group
    ninth        a ninth of the training photos is left out
    teaching     keep the logits of all photos, so that `strategies.teacher=NUMBER` can name this idea
    relit        half of the training crops get another exposure, tone curve and focus, and teach no colour label
    cameras      score under the camera changes too
    outline      the votes also read the outline's curvature and notches
    unaided      each group's likeliest label, with no votes, calibration or thresholds
    more         two thirds of the fold fit the thresholds, in place of one
Ideas joined by + are averaged. Each idea after the first is compared with that, photo by photo.
Runs are kept beside the study, in STUDY-ideas.
"""

import argparse
import time
import zlib
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import cv2
import numpy as np
import torch
from ruamel.yaml import YAML
from torch import Tensor, nn

from benchmarks.views import VIEWS, outline_features
from mirnet_core.datasets.folds import Fold, Run
from mirnet_core.datasets.pack import MaskPack, PhotoPack
from mirnet_core.evaluation.bootstrap import macro_f1_gain
from mirnet_core.evaluation.metrics import ConfusionCounts, macro
from mirnet_core.evaluation.postprocess import DecideSettings, calibrated
from mirnet_core.imaging.camera import CAMERA_CHANGES
from mirnet_core.imaging.colour_statistics import colour_statistics
from mirnet_core.imaging.correction import Corrector, load_corrections
from mirnet_core.imaging.crop import CropSettings
from mirnet_core.inference.preparation import corrected_crop
from mirnet_core.labels.graph import GraphSettings, build_graph
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import UNKNOWN, YES, LabelTable
from mirnet_core.networks.backbone_settings import BackboneSettings
from mirnet_core.networks.backbones import Backbone, starting_backbone
from mirnet_core.networks.devices import Batch, PackedData, autocast
from mirnet_core.networks.ensemble import ColourVote, Ensemble, EnsembleSpec
from mirnet_core.networks.head_settings import HeadSettings
from mirnet_core.networks.transforms import to_unit
from mirnet_core.training import finetuning
from mirnet_core.training.augmentation import augment
from mirnet_core.training.config import TrainConfig, TrainingData
from mirnet_core.training.selection import Selection, colour_votes
from mirnet_core.training.settings import AugmentSettings, ObjectiveSettings, StrategySettings, TrainSettings
from stages.support import paths

SECTIONS = BackboneSettings, HeadSettings, ObjectiveSettings, AugmentSettings, TrainSettings, StrategySettings
# A plain ResNet-18 in our loop, small and short enough for a laptop to try many.
BASE: dict[str, dict[str, Any]] = {
    "crop": {"size": 128, "stretch": True, "rim": 0.02, "margin": 0.0},
    "backbone": {"name": "resnet18.a1_in1k"},
    "head": {"colour_statistics": True, "heads": 4, "width": 32},
    "objective": {},
    "augment": {"rotate": 10.0, "zoom": 0.1},
    "train": {"epochs": 2, "batch_size": 32, "learning_rate": 0.002, "layer_decay": 0.97, "frozen_stages": 1}
    | {"ema": 0.99},
    "strategies": {},
}
AFTER_TRAINING = ("outline", "unaided", "more")
UNDER_CAMERAS = 300  # photos of each fold


class Idea:
    def __init__(self, text: str) -> None:
        self.words, values = text.split(","), {section: dict(keys) for section, keys in BASE.items()}
        for key, _, value in (word.partition("=") for word in self.words if "=" in word):
            section, name = key.split(".")
            values[section][name] = value if name == "teacher" else YAML(typ="safe").load(value)
        self.crop = CropSettings(**values["crop"])
        self.config = TrainConfig("asl", *(each(**values[each.section]) for each in SECTIONS), Path())  # type: ignore
        self.view = next((word for word in self.words if word in VIEWS), "plain")
        self.number = zlib.crc32(",".join(sorted(set(self.words) - {*AFTER_TRAINING, "base"})).encode())


class Study:
    def __init__(self, root: Path) -> None:
        self.root, self.out = root, root.with_name(f"{root.name}-ideas")
        self.out.mkdir(exist_ok=True)
        self.schema, self.truth = Schema.load(root / paths.FIT_SCHEMA), LabelTable.load(root / paths.FIT_LABELS).values
        self.colours, self.usable = np.load(root / paths.COLOUR_STATISTICS), np.load(root / paths.USABLE)
        self.photos, self.masks = PhotoPack(root / paths.FIT_PHOTOS), MaskPack(root / paths.MASKS)
        thirds = np.array_split(np.random.default_rng(0).permutation(np.flatnonzero(self.usable)), 3)
        self.folds = [Fold(n, np.concatenate(thirds[:n] + thirds[n + 1 :]), thirds[n][:0], thirds[n]) for n in (0, 1)]
        self.graphs = {n: build_graph(self.truth[self.folds[n].train], self.schema, GraphSettings()) for n in (0, 1)}
        self.votes = cache(self._votes)

    def crops(self, idea: Idea) -> np.ndarray:
        if not (path := self.out / f"{idea.view}-{idea.crop.size}-{idea.crop.rim}.npy").exists():
            corrections = enumerate(load_corrections(self.root / paths.CORRECTIONS))
            corrected = ((Corrector.apply(self.photos.photo(row), each), self.masks[row]) for row, each in corrections)
            view, disc = VIEWS[idea.view], np.hypot(*np.ogrid[-32:32, -32:32]) < 30  # stands for a refused photo
            blank = np.zeros((*disc.shape, 3), np.uint8), disc
            shown = (each if each[1].any() else blank for each in corrected)
            np.save(path, np.stack([view(photo, mask, idea.crop) for photo, mask in shown]))
        return np.load(path, mmap_mode="r")

    def under_cameras(self, fold: Fold, crop: CropSettings) -> dict[str, np.ndarray]:
        """Corrected afresh, and cut by the unchanged photo's mask."""
        if not (path := self.out / f"cameras-{crop.size}-{fold.number}.npz").exists():
            corrector, crops = Corrector.load(self.root / paths.COLOUR), []
            for number, row in enumerate(fold.score[:UNDER_CAMERAS]):
                photo, mask = self.photos.photo(row), self.masks[row].astype(np.float32)
                for changed in (change.apply(photo, (-1) ** number) for change in CAMERA_CHANGES.values()):
                    crops.append(corrected_crop(changed, cv2.resize(mask, changed.shape[1::-1]) > 0.5, corrector, crop))
            np.savez(path, pixels=np.stack(crops), colours=colour_statistics(np.stack(crops)))
        return dict(np.load(path))

    @cached_property
    def with_outline(self) -> np.ndarray:
        return np.hstack(
            [self.colours, [outline_features(self.masks[row]) for row in range(len(self.truth))]], dtype="f"
        )

    def _votes(self, fold: int, outline: bool) -> list[ColourVote]:
        rows, statistics = self.folds[fold].train, self.with_outline if outline else self.colours
        return list(colour_votes(self.truth[rows], statistics[rows], self.schema, [1] * len(self.schema.ids)))


def with_stages(*arguments: Any) -> Backbone:
    """The strongest responses of the two earlier stages join each of the last stage's patches."""
    backbone = starting_backbone(*arguments)
    network = backbone.network

    def forward_features(images: Tensor) -> Tensor:
        *early, last = network.forward_intermediates(images, indices=3, intermediates_only=True)
        return torch.cat([*(nn.functional.adaptive_max_pool2d(each, last.shape[2:]) for each in early), last], 1)

    network.forward_features = forward_features
    backbone.width = network.num_features = sum(stage["num_chs"] for stage in network.feature_info[-3:])
    return backbone


def relit(colour_labels: list[int]) -> Any:
    """In place of `Classification.forward`, with no mixing."""

    def forward(self: Any, batch: Batch) -> Tensor:
        images = augment(to_unit(batch["pixels"]), self.augment)
        draw, gain, gamma, blur = torch.rand(4, len(images), 1, 1, 1, device=images.device)
        smooth = nn.functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
        blurred = torch.lerp(images, smooth, (2 * blur - 1).clamp(min=0))
        changed = (1.25 ** (2 * gain - 1) * blurred ** (1.4 ** (2 * gamma - 1))).clamp(max=1)
        truth = batch["truth"].clone()
        truth[:, colour_labels] = truth[:, colour_labels].masked_fill(draw[:, 0, 0] < 0.5, UNKNOWN)
        images = finetuning.mix(torch.where(draw < 0.5, changed, images), self.augment)[0]
        return self._total(self.model.classify(self.model.backbone(images), batch["colours"]), batch | {"truth": truth})

    return forward


def make_cumulative(head: Any) -> None:
    """For a schema whose groups each have three grades in order."""
    head.gaps = nn.Parameter(torch.ones(head.spec.labels // 3))

    def within_groups(logits: Tensor) -> Tensor:
        grades = logits.unflatten(1, (-1, 3))
        score, gap = grades[..., 2] - grades[..., 0], 2 * head.gaps.exp()
        above, top = score + gap / 2, score - gap / 2
        middle = nn.functional.logsigmoid(above) + nn.functional.logsigmoid(-top) + torch.log1p(-torch.exp(-gap))
        return torch.stack([-above, middle - torch.log1p(-middle.exp()), top], 2).flatten(1)

    head.within_groups = within_groups


def train(study: Study, idea: Idea, fold: Fold) -> dict[str, Any]:
    data = TrainingData(study.schema, study.truth, study.graphs, study.crops(idea), study.colours, study.usable)
    if teacher := idea.config.strategies.teacher:
        data = replace(data, teacher=np.load(study.out / f"{teacher}-{fold.number}.npz")["taught"])
    rows = fold.train[len(fold.train) // 9 :] if "ninth" in idea.words else fold.train
    run, start = Run(replace(fold, train=rows), fold.number), time.process_time()
    with patch.object(finetuning, "starting_backbone", with_stages if "stages" in idea.words else starting_backbone):
        model = finetuning.new_classifier(idea.config, data, run)
    if "cumulative" in idea.words:
        make_cumulative(model.head)
    schema, usual = study.schema, finetuning.Classification.forward
    colours = [column for key, group in schema.groups.items() if group.colour for column in schema.columns[key]]
    with (
        patch.object(finetuning, "shared_rows", lambda *_: np.zeros((0, len(study.schema.ids)))),  # the last epoch
        patch.object(finetuning.Classification, "forward", relit(colours) if "relit" in idea.words else usual),
    ):
        finetuning.finetune(model, idea.config, data, run)
    results: dict[str, Any] = {"seconds": time.process_time() - start}
    ensemble = Ensemble(model, [], EnsembleSpec())
    with autocast():
        logits = ensemble.predict(data.packed(), fold.score)[0][0]
        if "cameras" in idea.words:
            changed = study.under_cameras(fold, idea.crop)
            results["changed"] = ensemble.predict(PackedData(**changed), np.arange(len(changed["colours"])))[0][0]
        if "teaching" in idea.words:
            results["taught"] = ensemble.predict(data.packed(), np.arange(len(data.truth)))[0][0]
    return results | {"logits": logits}


def stored_run(study: Study, idea: Idea, fold: Fold) -> Any:
    if not (path := study.out / f"{idea.number}-{fold.number}.npz").exists():
        np.savez(path, **train(study, idea, fold))
    return np.load(path)


class Stored(Selection):
    """Selection on logits that are known already."""

    def _logits(self, model: Any) -> Tensor:
        return torch.from_numpy(model)


def postprocessing(study: Study, idea: Idea, fold: Fold, logits: Any, choose: np.ndarray) -> Any:
    """A function from logits and statistics to probabilities and labels, fitted on the `choose` photos of the fold."""
    statistics = study.with_outline if "outline" in idea.words else study.colours
    data = TrainingData(study.schema, study.truth, study.graphs, study.crops(idea), statistics, study.usable)
    selection = Stored(logits[choose], EnsembleSpec(), data, fold.score[choose], DecideSettings())
    slopes = selection.best.postprocessor.slopes
    for vote in study.votes(fold.number, "outline" in idea.words):
        selection.try_vote(vote.model_copy(update={"strengths": tuple(1 / slopes[n] for n in vote.columns)}))

    def answer(logits: np.ndarray, statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        best = selection.best
        joined = best.spec.combine(torch.tensor(logits), [], torch.tensor(statistics)).numpy()
        return (chances := best.postprocessor.probabilities(joined)), best.postprocessor.decide(chances, study.schema)

    return answer


def unaided(logits: np.ndarray, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    """For a schema of exclusive groups."""
    groups, labels = list(schema.columns.values()), len(schema.ids)
    chances = calibrated(logits, np.ones(labels), np.zeros(labels), groups)
    return chances, np.hstack([np.eye(len(each), dtype=bool)[chances[:, each].argmax(1)] for each in groups])


class Answers(NamedTuple):
    """Of the scored folds. A photo comes once for each third that it is scored under."""

    rows: np.ndarray
    chances: np.ndarray
    decisions: np.ndarray


def answers(study: Study, idea: Idea, by_fold: list[np.ndarray]) -> Answers:
    statistics, parts = study.with_outline if "outline" in idea.words else study.colours, []
    for fold, logits in zip(study.folds, by_fold, strict=True):
        for third in range(3):
            choose = (np.arange(len(fold.score)) % 3 == third) ^ ("more" in idea.words)
            rows = fold.score[~choose]
            if "unaided" in idea.words:
                parts.append((rows, *unaided(logits[~choose], study.schema)))
            else:
                answer = postprocessing(study, idea, fold, logits, choose)
                parts.append((rows, *answer(logits[~choose], statistics[rows])))
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))


def score(study: Study, said: Answers, first: Answers) -> str:
    truth, groups = study.truth[said.rows], study.schema.columns.values()
    counts = ConfusionCounts.count(truth, said.decisions)
    by_group = np.round([macro(counts.f1[columns]) for columns in groups], 3)
    losses = np.round([-np.log(said.chances[:, each][truth[:, each] == YES]).mean() for each in groups], 3)
    line = f"macro {macro(counts.f1):.3f} weighted {counts.weighted_f1:.3f} by group {by_group} "
    line += f"log loss {losses.mean():.3f} {losses}"
    if said is not first and np.array_equal(said.rows, first.rows):
        lead = macro_f1_gain(truth, said.decisions, first.decisions, said.rows)
        line += " lead {gain:+.3f} ({low:+.3f}, {high:+.3f})".format(**lead)
    return line


def score_cameras(study: Study, idea: Idea, runs: list[Any]) -> None:
    said = []
    for fold, run in zip(study.folds, runs, strict=True):
        answer = postprocessing(study, idea, fold, run["logits"], np.arange(len(fold.score)) >= UNDER_CAMERAS)
        plain = answer(run["logits"][:UNDER_CAMERAS], study.colours[fold.score[:UNDER_CAMERAS]])[1]
        changed = answer(run["changed"], study.under_cameras(fold, idea.crop)["colours"])[1]
        said.append(np.concatenate([plain[:, None], changed.reshape(len(plain), len(CAMERA_CHANGES), -1)], 1))
    truth = np.concatenate([study.truth[fold.score[:UNDER_CAMERAS]] for fold in study.folds])
    for name, decisions in zip(("as taken", *CAMERA_CHANGES), np.concatenate(said).swapaxes(0, 1), strict=True):
        f1 = ConfusionCounts.count(truth, decisions).f1
        print(f"    {np.round([macro(f1[columns]) for columns in study.schema.columns.values()], 3)} {name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", type=Path)
    parser.add_argument("ideas", nargs="+")
    arguments = parser.parse_args()
    study, first = Study(arguments.study.resolve()), None
    for text in arguments.ideas:
        idea, *_ = members = [Idea(part) for part in text.split("+")]
        runs = [[stored_run(study, member, fold) for member in members] for fold in study.folds]
        said = answers(study, idea, [np.mean([run["logits"] for run in each], 0) for each in runs])
        first, seconds = first or said, sum(run["seconds"] for each in runs for run in each) / len(runs)
        print(f"{text} (number {idea.number})\n    {score(study, said, first)} {seconds:.0f} s", flush=True)
        if len(members) == 1 and "cameras" in idea.words and not set(AFTER_TRAINING) & set(idea.words):
            score_cameras(study, idea, [each[0] for each in runs])


if __name__ == "__main__":
    main()
