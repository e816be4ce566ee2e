"""What `dvc repro` ends with, and the report's list of next steps."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mirnet_core.report.advice import closing_lines, next_steps
from tests.report.simulated_study import read_study, write_study


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A study with nothing to mend."""
    folder = tmp_path_factory.mktemp("study")
    write_study(folder, fit=40, test=20, external=0, folds=1, synthetic=False)
    study = read_study(folder)
    study.detail["robustness"] = {}
    for group in study.detail["validation"]["groups"].values():
        group["macro_f1"] = 1.0
    many = {"fit_truth": np.ones((100, 6), np.int8), "usable": np.ones(100, bool)}
    many["folds"] = [replace(study.folds[0], train=np.arange(100))]
    return replace(study, curves={}, warnings=pd.Series([None]), **many)


def curve(*scores):
    return {"train": pd.DataFrame({"epoch": range(len(scores)), "validation": scores})}


def test_a_sound_study_is_told_to_test_elsewhere(sound):
    (step,) = next_steps(replace(sound, curves=curve(0.5, 0.7, 0.701)))
    assert step.command == "mirnet add NAME PATH --role external"


def test_each_fault_of_the_run_is_named_with_its_command(sound):
    detail, truth = deepcopy(sound.detail), np.ones((100, 6), np.int8)
    truth[58:, 5], truth[0] = 0, -1
    detail["validation"]["groups"]["body"]["macro_f1"] = 0.1
    detail["validation"]["baselines"]["colour"]["groups"]["body"]["macro_f1"] = 0.9
    costs = {"blur": (-0.3, 0.01), "tone curve": (-0.175, -0.1), "exposure": (-0.06, -0.01)}
    changes = {name: {"difference": {"gain": gain, "high": high}} for name, (gain, high) in costs.items()}
    detail["robustness"] = {"changes": changes}
    warnings = pd.Series(["blurred; cut_off", None, "cut_off"])
    steps = next_steps(replace(sound, detail=detail, fit_truth=truth, warnings=warnings, curves=curve(0.5, 0.6, 0.7)))
    expected = [
        ("still rising", "dvc exp run -S train.epochs=60"),
        ("colour alone beats the model in body (F1 0.90 against 0.10).", "mirnet ablate parts"),
        ('"surface: cracks" has only 57 photos', "mirnet suggest --count 100 --out to_label"),
        ("2 photos are poor (blurred: 1, cut off: 2)", "mirnet add main PATH"),
        ("(tone curve) lowers macro F1 by 0.175", "mirnet adapt models/bundle PHOTOS --out NEW_BUNDLE"),
    ]
    for step, (words, command) in zip(steps[:-1], expected, strict=True):
        assert (words in step.text, step.command) == (True, command)


def test_the_label_that_follows_the_light_most_is_named(sound):
    following = {"body.red": [0.1, 0.3, 0.2], "body.pale": [0.92, None, 0.38]}
    step, _ = next_steps(replace(sound, detail=sound.detail | {"batches": {"following": following}}))
    assert '"body: pale" follows the light: 92% of the photos have it in one batch, and 38% in another' in step.text


def test_adapting_is_not_offered_for_blur(sound):
    robustness = {"changes": {"blur": {"difference": {"gain": -0.2, "high": -0.1}}}}
    step, _ = next_steps(replace(sound, detail=sound.detail | {"robustness": robustness}))
    assert step.command == "mirnet evaluate models/bundle PATH"


@pytest.mark.parametrize(("loss", "command"), [(0.2, "mirnet adapt"), (0.01, "mirnet predict")])
def test_a_study_with_an_external_source_is_told_to_adapt_only_if_it_does_worse_there(sound, loss, command):
    """The source gives only the label that is hardest at home too."""
    labels = {"easy": {"f1": 0.9}, "hard": {"f1": 0.4}}
    study = replace(sound, detail=sound.detail | {"test": sound.detail["test"] | {"labels": labels}})
    vars(study)["external_cards"] = {"clinic": {"labels": {"easy": {"f1": None}, "hard": {"f1": 0.4 - loss}}}}
    (step,) = next_steps(study)
    assert step.command.startswith(command)
    assert ("from 0.400 to 0.200" in step.text) == (loss == 0.2)


@pytest.mark.parametrize(
    ("gain", "low", "verdict"),
    [(0.1, 0.02, "beats"), (0.1, -0.02, "does not clearly beat"), (-0.1, -0.2, "does not beat")],
)
def test_the_last_lines_say_whether_the_model_beats_colour(sound, gain, low, verdict):
    detail = deepcopy(sound.detail)
    detail["test"] |= {"photos": 326, "labelled": 72}
    detail["test"]["baselines"]["colour"]["macro_f1_gain"] = {"gain": gain, "low": low, "high": 0.3}
    lines = closing_lines(replace(sound, detail=detail), Path("metrics/report.html")).splitlines()
    assert lines[0].startswith("Macro F1 on 72 labelled test photos:")
    assert lines[2] == f"The model {verdict} the colour baseline: {gain:+.3f} ({low:+.3f} to +0.300)."
