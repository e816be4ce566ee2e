"""Which figures a study gets."""

from collections.abc import Callable
from functools import partial

from mirnet_core.labels.table import YES
from mirnet_core.report import group_figures, score_figures, training_figures
from mirnet_core.report.drawing import render
from mirnet_core.report.study import Study


def draw_figures(study: Study) -> dict[str, str]:
    """SVG text by file stem. A figure with nothing to show is left out."""
    scored = (study.held_out.truth == YES).any()
    figures: dict[str, tuple[Callable[..., None], object]] = {
        "metrics": (score_figures.headline, scored),
        "label_f1": (score_figures.label_f1, scored),
        "radar": (score_figures.radar, score_figures.spokes(study)),
        "missed_detections": (score_figures.missed_detections, scored),
        "precision_recall": (group_figures.pr_curves, scored),
        "reliability": (group_figures.reliability, scored),
        "confusion": (group_figures.confusions, scored and group_figures.confusable(study)),
        "label_graph": (training_figures.label_graph, study.graph.edges.any()),
        "training": (training_figures.training_curves, study.curves),
    }
    caveats = ["Synthetic data: no evidence of accuracy."] if study.synthetic_sources else []
    caveats += [
        f"Labels of {name}: {note}" for name, note in study.notes.items() if study.audit["sources"][name]["fit"]
    ]
    return {name: render(partial(draw, study=study), caveats) for name, (draw, has_data) in figures.items() if has_data}
