"""`init`, `add`, `use` and `update` keep what is the user's."""

import json
from pathlib import Path

import pytest

from mirnet_core import MirnetError
from mirnet_core.study.study import Study
from tests.cli.clinic import mirnet, quicken
from tests.datasets.folders import snapshot, write_photos
from tests.datasets.test_recognise import tonguedx, tonguexpert


def test_a_failed_init_leaves_nothing(tmp_path, monkeypatch):
    quicken(monkeypatch)
    with pytest.raises(MirnetError, match="no such folder"):
        mirnet("init", tmp_path / "study", "--data", tmp_path / "nowhere")
    assert list(tmp_path.iterdir()) == []


def test_adding_tonguedx_merges_both_sources_into_its_13_labels(tmp_path, monkeypatch):
    quicken(monkeypatch)
    before = snapshot(tonguexpert(tmp_path / "first")) | snapshot(tonguedx(tmp_path / "second"))
    mirnet("init", tmp_path / "study", "--data", tmp_path / "first")
    monkeypatch.chdir(tmp_path / "study")
    assert Study.find().git("status", "--porcelain") == ""
    assert "faces" in mirnet("add", "second", "../second")
    first = json.loads(mirnet("check", "data/raw/first", "--json"))
    assert (len(first["labels"]), first["labels"]["shape.cracks"], first["unknown"]["organ.lung"]) == (13, 1, 2)
    assert snapshot(tmp_path / "first") | snapshot(tmp_path / "second") == before


def test_use_keeps_the_sources_and_the_comments(clinic, tmp_path):
    write_photos(tmp_path / "more", ["a.jpg", "b.jpg"])
    mirnet("add", "more", tmp_path / "more", "--role", "unlabelled", "--in-place")
    before = clinic.params.read()
    mirnet("use", "frozen")
    after = clinic.params.read()
    assert after["sources"] == before["sources"]
    assert after["sources"]["more"]["path"] == str(tmp_path / "more")
    assert (after["backbone"]["frozen"], after["head"]["kind"]) == (True, "graph")
    assert "# asl, bce, plain-bce or focal" in clinic.params.path.read_text(encoding="utf-8")


def test_update_restores_the_pipeline_and_loses_no_edit(clinic):
    code = Path("stages/split.py")
    original = code.read_bytes()
    code.write_text("# My own edit.\n")
    with pytest.raises(MirnetError, match="Commit them first"):
        mirnet("update")
    clinic._commit("My own edit")
    assert "brings one back" in mirnet("update")
    assert code.read_bytes() == original


def test_update_gives_new_settings_the_values_that_keep_a_studys_results(clinic):
    with clinic.params.editing() as document:
        document["pretrain"].update(enabled=False, weights="facebook/vit-mae-base")
        del document["pretrain"]["size"], document["split"]["stable"], document["robustness"]
    mirnet("update")
    after = clinic.params.read()
    assert (after["pretrain"]["weights"], after["pretrain"]["size"]) == ("random", None)
    assert (after["split"]["stable"], after["robustness"]) == (False, {"photos": 150})
