"""Columns that are no labels stay with their photos."""

import pandas as pd
import pytest

from mirnet_core.autodetect.draft import recognise
from mirnet_core.datasets.catalogue import PACK, covariates, load_records, photo_table
from mirnet_core.datasets.holdout import Pool
from mirnet_core.datasets.source import read_source
from tests.datasets.folders import CRACK, as_text, assert_reads_back, checked, clinic, read, write_files, write_photos


def test_covariates_are_kept_and_what_could_name_a_person_is_not(tmp_path):
    clinic(
        tmp_path,
        ";",
        crack=CRACK,
        Site=["North", "north ", "South", "NA", "", "South."],
        BMI=["21,5", "３０", "−0,25", "24,0", "n/a", "19,75"],
        phone=["A1"] * 3 + ["B2"] * 3,
        mobile=[f"1380000000{number}" for number in range(6)],
        notes=["fine", "blurred"] * 3,
    )
    assert covariates(read(tmp_path).records).to_dict("list") == {
        "Site": ["North", "North", "South", "", "", "South"],
        "BMI": ["21.5", "30", "-0.25", "24", "", "19.75"],
        "phone": ["A1"] * 3 + ["B2"] * 3,
    }
    assert [entry.part for entry in checked(tmp_path).not_read] == ['column "mobile"', 'column "notes"']
    assert_reads_back(recognise(tmp_path, None))


@pytest.mark.parametrize("photos_each", [1, 3])
def test_nothing_that_could_identify_a_person_becomes_a_covariate_or_a_label(tmp_path, photos_each):
    personal = {
        "wechat": "lotus{}x",
        "WeChat ID": "w{}",
        "postcode": "40{}",
        "Zip Code": "SW{} 1AA",
        "QQ": "8812{}77",
        "微信号": "mei{}",
        "邮编": "1000{}",
        "phone": "138-0000-00{}",
        "reach": "p{}@example.org",
        "lastName": "Lee{}",
        "date_of_birth": "19{}",
        "seen": "2024-03-{}",
        "born": "{}.03.1960",
        "latitude": "31.2{}4",
        "handle": "peony{}",
    }
    people = [10 + n // photos_each for n in range(18)]
    write_photos(tmp_path, [f"{n}.png" for n in range(18)])
    rows = [
        [f"{n}.png", who, n % 2, "AB"[who % 2], f"{who + 0.5:.2E}", *(cell.format(who) for cell in personal.values())]
        for n, who in enumerate(people)
    ]
    write_files(tmp_path, {"t.tsv": as_text([["photo", "patient", "crack", "site", "BMI", *personal], *rows], "\t")})
    draft = recognise(tmp_path, None)
    assert (draft.layout.covariates, draft.schema.ids) == (("site", "BMI"), ("labels.crack",))


def test_rows_that_disagree_leave_a_covariate_unknown_and_say_so(tmp_path):
    clinic(tmp_path, crack=CRACK, site=["a", "b"] * 3)
    with (tmp_path / "labels.csv").open("a") as file:
        file.write("p0.png,1,b\n")
    found = checked(tmp_path)
    assert covariates(found.catalogue.records)["site"].tolist() == ["", "b", "a", "b", "a", "b"]
    assert 'p0.png: its rows give "a" and "b" as "site", so it is unknown.' in found.as_text()


@pytest.mark.parametrize("name", ["source", "status"])
def test_a_covariate_replaces_no_column_of_a_table(tmp_path, name):
    records = read(clinic(tmp_path, crack=CRACK, **{name: ["1.5", "2.5"] * 3})).records
    table = photo_table(records, pd.DataFrame({"status": ["ok"] * 6}))
    assert table[["photo", "source", "status", f"{name}_covariate"]].iloc[1].tolist() == ["p1.png", "", "ok", "2.5"]


def test_sources_share_a_covariate_and_the_fit_records_gain_none_from_an_external_one(tmp_path):
    sources = {
        "a": ("train", {"site": ["x"] * 6}),
        "b": ("train", {"SITE": ["y"] * 6}),
        "c": ("external", {"device": ["z"] * 6}),
    }
    for number, (name, (role, columns)) in enumerate(sources.items()):
        draft = recognise(clinic(tmp_path / name, start=10 * number, crack=CRACK, **columns), None)
        out = tmp_path / "ingested" / name
        read_source(tmp_path / name, draft.layout, draft.schema, name, role, pack=out / PACK).save(out)
    pool = Pool({name: tmp_path / "ingested" / name for name in sources})
    files = [tmp_path / name for name in ("photos.zip", "labels.npz", "records.csv", "ratings.npz")]
    pool.write((pool.records["role"] == "train").to_numpy(), *files)
    assert covariates(load_records(files[2])).to_dict("list") == {"site": ["x"] * 6 + ["y"] * 6}
