"""Which of a bundle's labels are the user's own."""

import pytest

from mirnet_core.autodetect.matching import match_labels, recognise_for
from mirnet_core.autodetect.survey import Hints
from mirnet_core.datasets.source import read_source
from mirnet_core.errors import MirnetError
from mirnet_core.labels.schema import BUILT_IN, Schema
from tests.datasets.folders import labels, write_files, write_photos

ATLAS, EXPERT = (Schema.load(BUILT_IN / f"{name}.yaml") for name in ("tongueatlas", "tonguexpert"))


def matched(groups, bundle, folder=None, text=None):
    if text is not None:
        (folder / "map.yaml").write_text(text, encoding="utf-8")
    return match_labels(Schema(groups=groups), bundle, folder and folder / "map.yaml")


@pytest.mark.parametrize("schema", [ATLAS, EXPERT])
def test_every_label_matches_itself(schema):
    assert match_labels(schema, schema).pairs == dict(zip(schema.ids, schema.ids, strict=True))


@pytest.mark.parametrize(
    ("groups", "bundle", "pairs"),
    [
        ({"labels": ["裂纹舌", "Spots", "thin"]}, ATLAS, {"裂纹舌": "shape.cracks", "Spots": "shape.spots"}),
        ({"labels": ["Crack", "FurThick"]}, ATLAS, {"Crack": "shape.cracks", "FurThick": "coating.thick"}),
        ({"surface": {"labels": {"a": {"zh": "裂纹舌"}}}}, ATLAS, {"a": "shape.cracks"}),
        ({"齿痕": ["重度", "无"]}, EXPERT, {"重度": "tooth_marks.severe", "无": "tooth_marks.none"}),
        ({"fur": ["yellow", "white"]}, EXPERT, {"yellow": "coating_color.yellow", "white": "coating_color.white"}),
        ({"ulcer": ["none", "severe"]}, Schema(groups={"fissure": ["none", "severe"]}), {}),
        ({"coating": ["thin"]}, Schema(groups={"shape": ["thin"]}), {}),
        ({"labels": ["cracks", "裂纹舌"]}, ATLAS, {}),
    ],
)
def test_a_name_matches_only_where_it_can_mean_one_thing(groups, bundle, pairs):
    assert {own.partition(".")[2]: other for own, other in matched(groups, bundle).pairs.items()} == pairs


def test_a_near_miss_is_suggested_and_not_taken():
    found = matched({"labels": ["裂纹", "Crack_s", "ulcer"]}, Schema(groups={"shape": {"labels": {"x": "裂纹舌"}}}))
    assert (found.pairs, found.near) == ({}, {"labels.裂纹": "shape.x"})
    assert matched({"裂纹舌": ["无", "重度"]}, EXPERT).near == {"裂纹舌": "fissure"}


@pytest.mark.parametrize(
    "text",
    [
        "裂纹: 裂纹舌\nspots:",
        "\ufeffformat: 1\r\nlabels:\r\n  labels.裂纹: Shape.Cracks\r\n  Spots: null\r\n",
    ],
)
def test_a_label_map_pairs_labels_and_keeps_others_apart(text, tmp_path):
    assert matched({"labels": ["裂纹", "spots"]}, ATLAS, tmp_path, text).pairs == {"labels.裂纹": "shape.cracks"}


def test_the_labels_of_mapped_groups_match_by_name(tmp_path):
    found = matched({"grade": ["none", "1"]}, EXPERT, tmp_path, "grade: 齿痕\n1: tooth_marks.light")
    assert found.pairs == {"grade.none": "tooth_marks.none", "grade.1": "tooth_marks.light"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: craks", 'the bundle has no label or group "craks".*Did you mean "cracks"'),
        ("cracks: a", 'your data has no label or group "cracks". Yours comes first'),
        ("a: thin", "could be shape.thin or coating.thin"),
        ("a: shape", "one is a label and one a group"),
        ("a: cracks\nb: 裂纹舌", "shape.cracks is on two lines"),
        ("a：cracks", "with a colon and a space"),
        ("format: 2", "newer than this MIRNet"),
    ],
)
def test_a_faulty_label_map_is_refused_with_the_cause(text, message, tmp_path):
    with pytest.raises(MirnetError, match=message):
        matched({"labels": ["a", "b"]}, ATLAS, tmp_path, text)


def test_a_batch_is_read_in_the_bundles_labels_by_the_same_matching(tmp_path):
    folder, rows = tmp_path / "batch", [[f"{n}.png", n % 2, ["blanc", "jaune"][n // 2], int(n < 3)] for n in range(4)]
    write_photos(folder, [row[0] for row in rows])
    write_files(folder, {"t.csv": [["photo", "裂纹", "enduit", "点刺舌"], *rows]})
    assert "write `labels.裂纹: shape.cracks`" in recognise_for(folder, ATLAS, Hints()).summary

    write_files(tmp_path, {"map.yaml": "裂纹: cracks\nblanc: 白苔\njaune: 黄苔"})
    draft = recognise_for(folder, ATLAS, Hints(), tmp_path / "map.yaml")
    found = labels(read_source(folder, draft.layout, draft.schema))
    assert (found["shape.cracks"], found["shape.spots"]) == ([0, 1, 0, 1], [1, 1, 1, 0])
    assert (found["coating_color.white"], found["coating_color.yellow"]) == ([1, 1, 0, 0], [0, 0, 1, 1])
