import pandas as pd

from mirnet_core.datasets.catalogue import load_records
from mirnet_core.datasets.holdout import read_suggested
from mirnet_core.labels.table import UNKNOWN, LabelTable
from tests.studies import LABELS


def fit_labels(study):
    names = load_records(study.root / "data/fit/records.csv")["name"]
    labels = LabelTable.load(study.root / "data/fit/labels.npz")
    return pd.DataFrame(labels.values, names)


def test_suggested_photos_come_with_an_empty_sheet_which_is_read_back_once_filled_in(study, tmp_path):
    before, (table,) = fit_labels(study), (study.root / "data/raw/mine").glob("*.csv")
    sheet = pd.read_csv(table, dtype=str).set_index("photo")
    answers, blank = sheet.copy(), before.index[::4]
    sheet.loc[blank, list(LABELS)] = ""
    sheet.to_csv(table)
    command = "mirnet", "suggest", "--count", 4, "--out", (out := tmp_path / "next")
    assert "Run `dvc repro` first" in study.run(*command, fails=True)

    assert "segmenter" not in study.repro("bundle")
    assert f"mirnet add mine {out} --append" in study.run(*command)
    asked = pd.read_csv(out / "labels.csv", dtype=str)
    names = asked["photo"].str.removeprefix("photos/")
    assert set(asked) == {"photo", "subject", *LABELS}
    assert asked[list(LABELS)].isna().all(axis=None)
    assert set(names) < set(blank)
    assert asked["subject"].nunique() == len(read_suggested(study.root)) == 4
    assert all((out / photo).is_file() for photo in asked["photo"])
    assert "is not empty" in study.run(*command, fails=True)

    asked[list(LABELS)] = answers.loc[names, list(LABELS)].to_numpy()
    asked.to_csv(out / "labels.csv", index=False)
    study.run("mirnet", "add", "mine", out, "--append")
    study.repro("holdout")
    after = fit_labels(study)
    assert after.loc[names].equals(before.loc[names])
    assert (after.loc[blank.difference(names)] == UNKNOWN).all(axis=None)
