"""Figures of the test scores, beside the baselines'."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mirnet_core.report.drawing import MODEL_COLOURS, MODEL_MARKERS, heat_map, single
from mirnet_core.report.study import Study
from mirnet_core.report.terms import BASELINES, EFFECTS, METRICS

MAX_SPOKES = 24


def headline(figure: Figure, study: Study) -> None:
    plot = single(figure, 6, 2.9)
    for rank, (name, colour, card) in enumerate(_models(study)):
        heights = np.arange(len(METRICS)) + 0.22 * (rank - 1)
        low, high = (_numbers([card["intervals"][key][end] for key in METRICS]) for end in ("low", "high"))
        plot.hlines(heights, low, high, colour)
        scores = _numbers([card["figures"][key] for key in METRICS])
        plot.plot(scores, heights, MODEL_MARKERS[rank], color=colour, label=name, clip_on=False)
    for row in range(0, len(METRICS), 2):
        plot.axhspan(row - 0.5, row + 0.5, color="#f3f5f7", zorder=0)
    plot.set_yticks(range(len(METRICS)), [name for name, _ in METRICS.values()])
    plot.set(xlim=(0, 1), ylim=(len(METRICS) - 0.5, -0.5), xlabel="score, with its 95% interval")
    plot.grid(axis="x", alpha=0.3)
    plot.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)


def label_f1(figure: Figure, study: Study) -> None:
    ids, effects = study.schema.ids, study.detail["test"]["effects"]
    columns = {name: [card["labels"][label]["f1"] for label in ids] for name, _, card in _models(study)}
    columns |= {name: [effects[key]["label_f1"][label] for label in ids] for key, name in EFFECTS.items()}
    scores = _numbers(list(columns.values())).T
    plot = single(figure, 4.6, 0.22 * len(ids))
    heat_map(plot, scores, [["–" if np.isnan(score) else f"{score:.2f}" for score in row] for row in scores])
    plot.set_xticks(range(len(columns)), [name.replace(" ", "\n") for name in columns])
    plot.set_yticks(range(len(ids)), study.full_names.values())
    plot.xaxis.tick_top()
    plot.tick_params(length=0)


def spokes(study: Study) -> dict[tuple[str, str, str], str]:
    """The radar's axes, as paths into a scorecard: a group each, or a label each if groups are too few."""
    groups = {("groups", key, "macro_f1"): name for key, name in study.group_names.items()}
    labels = {("labels", key, "f1"): name for key, name in study.full_names.items()}
    for paths in (groups, labels):
        scored = {path: name for path, name in paths.items() if _at(study.detail["test"], path) is not None}
        if 3 <= len(scored) <= MAX_SPOKES:
            return scored
    return {}


def radar(figure: Figure, study: Study) -> None:
    names = spokes(study)
    angles = np.linspace(0, 2 * np.pi, len(names) + 1)
    plot = single(figure, 2.5, 2.5, polar=True)
    plot.set(theta_offset=np.pi / 2, theta_direction=-1, ylim=(0, 1), yticks=[0.25, 0.5, 0.75, 1])
    for marker, (name, colour, card) in zip(MODEL_MARKERS, _models(study), strict=True):
        scores = [_at(card, path) for path in names]
        plot.plot(angles, np.array([*scores, scores[0]], float), f"{marker}-", color=colour, label=name, clip_on=False)
    plot.set_xticks(angles[:-1], names.values())
    for text, sideways in zip(plot.get_xticklabels(), np.sin(angles), strict=False):
        text.set_horizontalalignment("center" if abs(sideways) < 0.1 else "left" if sideways > 0 else "right")
    plot.tick_params(axis="y", labelsize=6, labelcolor="#555555")
    plot.grid(alpha=0.4)
    plot.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=3)


def missed_detections(figure: Figure, study: Study) -> None:
    groups = study.detail["test"]["groups"]
    plot = single(figure, 2.6, 0.55 * len(groups))
    most = 1
    for rank, (name, colour, card) in enumerate(_models(study)):
        missed = [card["groups"][key]["missed_detections"] for key in groups]
        bars = plot.barh(np.arange(len(groups)) + 0.27 * (rank - 1), missed, 0.25, color=colour, label=name)
        plot.bar_label(bars, padding=2, size=7)
        most = max(most, *missed)
    names = [f"{study.group_names[key]}\n{group['photos_with_label']:,} photos" for key, group in groups.items()]
    plot.set_yticks(range(len(groups)), names)
    plot.set(xlim=(0, 1.15 * most), ylim=(len(groups) - 0.5, -0.5), xlabel="photos with nothing found")
    plot.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    plot.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, columnspacing=1, handlelength=1)


def _models(study: Study) -> list[tuple[str, str, dict[str, Any]]]:
    """The name, colour and scorecard of the model and of each baseline."""
    card = study.detail["test"]
    cards = [card, *(card["baselines"][key] for key in BASELINES)]
    return list(zip(["Model", *BASELINES.values()], MODEL_COLOURS, cards, strict=True))


def _at(card: dict[str, Any], path: tuple[str, str, str]) -> float | None:
    kind, key, metric = path
    return card[kind][key][metric]


def _numbers(values: list[Any]) -> np.ndarray:
    """JSON's null becomes NaN, which is not drawn."""
    return np.array(values, dtype=float)
