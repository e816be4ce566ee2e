"""What to do next, judged from a finished study. Advice on the model reads only the validation figures."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mirnet_core.labels.table import UNKNOWN, YES
from mirnet_core.report.methods import listed
from mirnet_core.report.study import Study
from mirnet_core.report.style import BASELINES

MOST_STEPS = 6
FEW_EXAMPLES = 100  # of a label, among the training photos
NOTABLE_RISE, NOTABLE_GAP, NOTABLE_LOSS = 0.005, 0.02, 0.05  # over the last epochs, behind colour, and by a camera
LIGHT_CHANGES = "white balance", "exposure", "tone curve"  # those that adapting can undo
ADAPT = "mirnet adapt models/bundle PHOTOS --out NEW_BUNDLE"


@dataclass(frozen=True)
class Step:
    """A finding, what to do about it, and the command that does it."""

    text: str
    command: str


def next_steps(study: Study) -> list[Step]:
    """The steps that apply, with faults of the model first, then those of the data, and then further tests."""
    model = _drawn_photos, _whole_photos, _worse_elsewhere, _label_follows_light, _still_rising, _behind_colour
    checks = *model, _rare_label, _poor_photos, _camera, _untested_elsewhere
    steps = [step for check in checks if (step := check(study))]
    use = Step("Nothing calls for a change. Try the model.", "mirnet predict models/bundle PHOTOS --out findings.csv")
    return steps[:MOST_STEPS] or [use]


def closing_lines(study: Study, page: Path) -> str:
    """What `dvc repro` ends with: the score, the baselines, the report's path and the next step."""
    card, step = study.detail["test"], next_steps(study)[0]
    lines = ["Synthetic data: these figures are no evidence of accuracy on real photos."] if card["synthetic"] else []
    if card["figures"]["macro_f1"] is None:
        lines.append("No test photo has a true label, so there is no score.")
    else:
        score, span = card["figures"]["macro_f1"], card["intervals"]["macro_f1"]
        baselines = {BASELINES[key].lower(): each["figures"]["macro_f1"] for key, each in card["baselines"].items()}
        gain = card["baselines"]["colour"]["macro_f1_gain"]
        verdict = "beats" if gain["low"] > 0 else "does not clearly beat" if gain["gain"] > 0 else "does not beat"
        lines += [
            f"Macro F1 on {card['labelled']:,} labelled test photos: {score:.3f} "
            f"(95% interval {span['low']:.3f} to {span['high']:.3f}).",
            f"Baselines: {', '.join(f'{name} {value:.3f}' for name, value in baselines.items())}.",
            f"The model {verdict} the colour baseline: " + "{gain:+.3f} ({low:+.3f} to {high:+.3f}).".format(**gain),
        ]
    return "\n".join([*lines, f"Report: {page.as_posix()}", f"Next: {step.text}", f"      {step.command}"])


def _drawn_photos(study: Study) -> Step | None:
    if len(study.synthetic_sources) < len(study.audit["sources"]):
        return None
    return Step("These photos were drawn by a program. Start a study of your own.", "mirnet init DIR --data PATH")


def _whole_photos(study: Study) -> Step | None:
    if not (study.target and study.whole_photos):
        return None
    text = f"The classifier saw {study.whole_photos:,} photos whole. Have the {study.target} outlined in them."
    return Step(text, "dvc exp run -S segmenter.model=deeplab -S automask.enabled=true")


def _worse_elsewhere(study: Study) -> Step | None:
    """An external source may give only some labels, so it is compared on those that have a score in both places."""
    own, falls = study.detail["test"]["labels"], []
    for name, card in study.external_cards.items():
        pairs = [(own[label]["f1"], scores["f1"]) for label, scores in card["labels"].items()]
        if shared := [pair for pair in pairs if None not in pair]:
            at_home, away = np.mean(shared, 0)
            falls.append((at_home - away, at_home, away, name))
    loss, at_home, away, name = max(falls, default=(0, 0, 0, ""))
    if loss < NOTABLE_LOSS:
        return None
    text = f"Macro F1 falls from {at_home:.3f} to {away:.3f} on the external source {name}, for the same labels."
    return Step(f"{text} If its camera differs, fit the model to that camera.", ADAPT)


def _label_follows_light(study: Study) -> Step | None:
    following = study.detail.get("batches", {}).get("following", {})
    shares = {label: pd.Series(each, dtype=float) for label, each in following.items()}
    if not shares:
        return None
    label, own = max(shares.items(), key=lambda item: item[1].max() - item[1].min())
    text = (
        f'The label "{study.english.full_names[label]}" follows the light: {own.max():.0%} of the photos have it in '
        f"one batch, and {own.min():.0%} in another. If you know what took each photo, give that in a column named "
        "camera, and add the folder again."
    )
    return Step(text, f"mirnet add {_source(study)} PATH")


def _still_rising(study: Study) -> Step | None:
    scores = study.curves.get("train", pd.DataFrame(columns=["epoch", "validation"])).dropna(subset="validation")
    curve = scores.groupby("epoch")["validation"].mean().to_numpy()
    last_fifth = max(1, len(curve) // 5)
    if len(curve) < 2 or curve[-1] < curve.max() or curve[-1] - curve[-1 - last_fifth] < NOTABLE_RISE:
        return None
    command = f"dvc exp run -S train.epochs={2 * study.settings['train.epochs']}"
    return Step("The validation score was still rising at the last epoch. Train for longer.", command)


def _behind_colour(study: Study) -> Step | None:
    card = study.detail["validation"]
    behind = []
    for key, name in study.english.group_names.items():
        ours, colour = (each["groups"][key]["macro_f1"] or 0 for each in (card, card["baselines"]["colour"]))
        if colour - ours > NOTABLE_GAP:
            behind.append(f"{name} (F1 {colour:.2f} against {ours:.2f})")
    if not behind:
        return None
    text = f"On the validation photos, colour alone beats the model in {listed(behind)}."
    if study.settings["specialists.colour"]:
        return Step(f"{text} See which parts of the model help on your photos.", "mirnet ablate parts")
    return Step(f"{text} Let the colour statistics vote.", "dvc exp run -S specialists.colour=true")


def _rare_label(study: Study) -> Step | None:
    positives = (study.fit_truth[study.folds[0].train] == YES).sum(0)
    label, count = min(zip(study.schema.ids, positives, strict=True), key=lambda item: item[1] or np.inf)
    if count >= FEW_EXAMPLES:
        return None
    text = f'The label "{study.english.full_names[label]}" has only {count:,} photos to learn from.'
    if (study.fit_truth == UNKNOWN).all(1).any():
        return Step(f"{text} Label the photos that would teach most.", "mirnet suggest --count 100 --out to_label")
    return Step(f"{text} Add more that show it.", f"mirnet add {_source(study)} PATH --append")


def _poor_photos(study: Study) -> Step | None:
    if not study.poor_photos:
        return None
    faults = ", ".join(f"{fault}: {count:,}" for fault, count in study.faults.items())
    text = f"{study.poor_photos:,} photos are poor ({faults}). metrics/measurements.csv names them under warnings."
    return Step(f"{text} Retake those that you can, and add the folder again.", f"mirnet add {_source(study)} PATH")


def _camera(study: Study) -> Step | None:
    name, cost = study.costliest_change or ("", 0)
    if cost < NOTABLE_LOSS:
        return None
    text = f"A simulated camera change ({name}) lowers macro F1 by {cost:.3f}. Before you use another camera,"
    if name in LIGHT_CHANGES and study.corrects_colour:
        return Step(f"{text} fit the model to 30 or more of its photos.", ADAPT)
    return Step(f"{text} score the model on labelled photos from it.", "mirnet evaluate models/bundle PATH")


def _untested_elsewhere(study: Study) -> Step | None:
    if study.external_cards:
        return None
    return Step("Test the model on labelled photos from another clinic.", "mirnet add NAME PATH --role external")


def _source(study: Study) -> str:
    """The source's name for a command, or a placeholder if the study has several."""
    first, *others = study.audit["sources"]
    return "NAME" if others else shlex.quote(first)
