"""Another system's answers are scored like a model's."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import average_precision_score, f1_score
from typer.testing import CliRunner

from mirnet_core.cli.main import app
from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.datasets.duplicates import among, photo_hashes, signature
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.bootstrap import paired_differences
from mirnet_core.evaluation.predictions import read_predictions
from tests.datasets.folders import write_files, write_photos
from tests.evaluation.simulated import SCHEMA, cohort, outcome

NAMES = ["a.jpg", "b.jpg", "c.jpg"]
PALE_CRACKED, RED, NOTHING = [1, 0, 0, 0, 0, 1], [0, 0, 1, 0, 0, 0], [0] * 6
FORMS = {
    "predict": "photo,status,body.pale,body.pink,body.red,surface.cracks,surface.cracks.p,note\n"
    "/x/a.jpg,ok,1,0,0,1,0.3,\n/x/masks/a.png,no_tongue,,,,,,\n/x/b.jpg,ok,0,0,1,0,0.1,\n/x/c.jpg,no_tongue,,,,,,\n",
    "evaluate": "photo,status,body.pale,body.pink,body.red,surface.cracks\n"
    "a.jpg,ok,1,0,0,1\nb.jpg,ok,0,0,1,0\nc.jpg,no_answer,0,0,0,0\n",
    "words": "file;Body;Cracks\nb;red;no\na;淡白舌;yes\n",
    "probabilities": "image,p_pale,p_pink,p_red,cracks\na.jpg,0.4,0.3,0.3,0.5\nb.jpg,0.1,0.2,0.7,1e-05\n",
    "Excel": "\ufeffsep=;\nphoto;body;cracks\na.jpg;pale;90%\nb.jpg;red;1,00E-05\n;;\n",
    "beside the truth": "photo,body,cracks,pred_body,cracks_pred\na.jpg,pink,0,pale,1\nb.jpg,pink,1,red,0\n",
}


def predictions(folder, text):
    write_files(folder, {"p.csv": text})
    return read_predictions(folder / "p.csv", NAMES, SCHEMA, np.array([PALE_CRACKED, RED, RED], np.int8))


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("photo,cracks,cracks_prob\na.jpg,1,0.2\nb.jpg,0,0.7\n", "cracks"),
        ("photo,label,p_pale,p_pink,p_red\na.jpg,pale,0.1,0.8,0.1\nb.jpg,red,0.1,0.1,0.8\n", "label"),
    ],
)
def test_true_labels_beside_probabilities_are_not_scored_as_answers(tmp_path, text, column):
    with pytest.raises(MirnetError, match=f'the column "{column}" equals the true labels'):
        predictions(tmp_path, text)
    assert (
        predictions(tmp_path, text.replace(f",{column},", f",{column}_true,")).outcome.decisions[0].tolist()
        != PALE_CRACKED
    )
    assert predictions(tmp_path, text.replace(f",{column},", f",{column}_pred,")).outcome.decisions[0, [0, 5]].any()


def test_answers_that_contradict_their_probabilities_are_named(tmp_path):
    read = predictions(tmp_path, "photo,cracks,cracks_prob\na.jpg,1,0.2\nb.jpg,1,0.7\n")
    assert "though its probabilities say otherwise: cracks. If they hold true labels" in " ".join(read.remarks)


@pytest.mark.parametrize("form", FORMS)
def test_a_form_of_predictions_gives_the_same_answers_and_says_what_it_lacks(tmp_path, form):
    read = predictions(tmp_path, FORMS[form])
    assert read.outcome.decisions.astype(int).tolist() == [PALE_CRACKED, RED, NOTHING]
    assert (read.outcome.answered.tolist(), read.covered.tolist()) == ([1, 1, 0], [1, 1, 1, 0, 0, 1])
    assert read.has_probabilities == (form == "probabilities")
    assert "no answer for shape.thin, shape.enlarged" in " ".join(read.remarks)
    assert "count as missed: c.jpg" in " ".join(read.remarks)


def test_a_system_that_always_says_the_same_is_not_scored_on_the_true_classes(tmp_path):
    read = predictions(tmp_path, "photo,label,prediction\na.jpg,pale,red\nb.jpg,pink,red\nc.jpg,red,red\n")
    assert read.outcome.decisions.astype(int).tolist() == [RED] * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("photo,cracks\na.jpg,maybe\n", 'row 2, column "cracks": found "maybe"'),
        ("photo,cracks.p\na.jpg,87\n", 'row 2, column "cracks.p": found "87". Use a number from 0 to 1'),
        ("photo,cracks\na.jpg,1\na.jpg,0\n", "row 3: answers for a.jpg again"),
        ("photo,ulcer\na.jpg,1\n", "no column is named after a label"),
        ("photo,cracks\nz.jpg,1\n", "no column names the photos"),
    ],
)
def test_a_faulty_table_names_the_cause(tmp_path, text, message):
    with pytest.raises(MirnetError, match=message):
        predictions(tmp_path, text)


def test_evaluate_scores_predictions_as_scikit_learn_does_and_writes_a_page(tmp_path):
    generator, names = np.random.default_rng(0), [f"<i>{number}.jpg" for number in range(12)]
    truth, chances = generator.integers(0, 2, (12, 2)), generator.random((12, 2)).round(3)
    write_photos(tmp_path / "data", names)
    opinions = [[name, rater, *row] for name, row in zip(names, truth, strict=True) for rater in ("<b>", "B")]
    tables = {
        "labels.csv": [["photo", "rater", "crack", "spots"], *opinions],
        "theirs.csv": [["photo", "crack", "spots"], *([name, *row] for name, row in zip(names, chances, strict=True))],
    }
    write_files(tmp_path / "data", tables)
    command = ["evaluate", f"--predictions={tmp_path}/data/theirs.csv", f"{tmp_path}/data", f"--out={tmp_path}/a.json"]
    CliRunner().invoke(app, command, catch_exceptions=False)
    card, page = json.loads((tmp_path / "a.json").read_bytes()), (tmp_path / "a.html").read_text(encoding="utf-8")
    expected = f1_score(truth, chances >= 0.5, average="macro")
    assert card["figures"]["macro_f1"] == pytest.approx(expected)
    assert card["figures"]["macro_pr_auc"] == pytest.approx(average_precision_score(truth, chances))
    assert card["raters"]["model"]["B"]["macro_f1_gain"]["gain"] == pytest.approx(expected - 1)
    assert "{:.3f}</strong> <small>{low:.3f}–{high:.3f}".format(expected, **card["intervals"]["macro_f1"]) in page
    assert "<i>" not in page
    assert "<b>" not in page

    table = pd.read_csv(tmp_path / "a_files/predictions.csv").set_index("photo").loc[names]
    assert (
        table[["labels.crack.true", "labels.spots.p"]].to_numpy().tolist() == np.c_[truth[:, 0], chances[:, 1]].tolist()
    )
    assert all((tmp_path / link).is_file() for link in re.findall(r'href="([^#"]+)"', page))

    shutil.copytree(tmp_path / "a_files", tmp_path / "data/earlier_files")  # which must not be read as labels
    CliRunner().invoke(app, command, catch_exceptions=False)
    assert json.loads((tmp_path / "a.json").read_bytes())["figures"] == card["figures"]
    (tmp_path / "a_files/tables/labels.csv").write_text("My own table")
    with pytest.raises(MirnetError, match=r"would replace.*labels\.csv"):
        CliRunner().invoke(app, command, catch_exceptions=False)
    (tmp_path / "a_files/tables/labels.csv").unlink()
    (tmp_path / "a.html").write_text("My own page")
    with pytest.raises(MirnetError, match="would replace"):
        CliRunner().invoke(app, command, catch_exceptions=False)


def test_the_paired_difference_is_that_of_scikit_learn():
    photos = cohort(200)
    good, poor = outcome(photos, noise=0.8), outcome(photos, seed=1, noise=2.0)
    lead = paired_differences(photos.truth, good, poor, photos.records["cluster"].to_numpy())["micro_f1"]
    scores = [f1_score(photos.truth, each.decisions, average="micro") for each in (good, poor)]
    assert lead["difference"] == pytest.approx(scores[0] - scores[1])
    assert 0 < lead["low"] < lead["difference"] < lead["high"]


def test_a_training_photo_is_known_when_resized_and_no_other_is():
    photos = [draw_photo(0, index, 128).photo for index in range(6)]
    smaller = [np.asarray(Image.fromarray(photo).resize((100, 90))) for photo in photos]
    known, batch = (np.array([signature(photo) for photo in each]) for each in (photos[:3], smaller))
    assert among(batch, photo_hashes(known)).tolist() == [True] * 3 + [False] * 3
