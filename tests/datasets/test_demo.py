import csv
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from mirnet_core.datasets.demo.drawing import draw_photo, draw_subject
from mirnet_core.datasets.demo.subjects import Subject, invent_subject
from mirnet_core.datasets.demo.writing import DemoSettings, write_demo
from mirnet_core.datasets.duplicates import duplicate_pairs, signature
from mirnet_core.labels.rules import count_violations
from mirnet_core.labels.schema import BUILT_IN, Schema

SCHEMA = Schema.load(BUILT_IN / "tongueatlas.yaml")


@pytest.fixture(scope="module")
def truth():
    rng = np.random.default_rng(0)
    signs = [invent_subject(rng).signs for _ in range(2000)]
    assert set().union(*signs) == set(SCHEMA.ids)
    return np.array([[label in true for label in SCHEMA.ids] for true in signs])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_demo(folder, DemoSettings(photos=30, unlabelled=4, size=64))
    return folder


def pictures(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("synthetic_*")}


def test_labels_keep_the_rules_and_some_are_rare(truth):
    assert not count_violations(SCHEMA, truth).any()
    assert (truth.mean(0) < 0.08).sum() >= 3


def test_related_labels_are_correlated(truth):
    assert all(np.corrcoef(truth[:, a], truth[:, b])[0, 1] > 0.1 for a, b in SCHEMA.positions(SCHEMA.rules.related))


@pytest.mark.parametrize("label", SCHEMA.ids)
def test_every_label_shows_in_the_photo(label):
    plain = {"body_color.light_red", "coating.thin", "coating_color.white"}
    group = label.partition(".")[0]
    rivals = {sign for sign in plain if "color" in group and sign.startswith(f"{group}.")}
    rivals |= {b for a, b in SCHEMA.rules.excludes if a == label}
    with_it = plain - rivals | {label}
    without = {"body_color.pale"} if label in plain else plain

    def draw(signs):
        return draw_subject(Subject("F", 40, 0.3, frozenset(signs)), 96, np.random.default_rng(3))

    shown, other = draw(with_it), draw(without)
    difference = np.abs(shown.photo.astype(int) - other.photo).max(2)[shown.mask | other.mask]
    assert (difference > 30).mean() > 0.04


def test_a_mask_is_one_piece_inside_the_frame_and_holds_the_cracks():
    for index in range(40):
        drawing = draw_photo(1, index, 96)
        assert max(drawing.photo.shape) == 96
        assert ndimage.label(drawing.mask, np.ones((3, 3)))[1] == 1
        assert drawing.mask[1:-1, 1:-1].sum() == drawing.mask.sum()
        assert drawing.cracks.any() == ("shape.cracks" in drawing.labels)
        assert drawing.mask[drawing.cracks].all()


def test_the_table_and_masks_describe_the_photos_beside_them(folder):
    rows = list(csv.DictReader((folder / "labelled/labels.csv").read_text().splitlines()))
    assert list(rows[0]) == ["photo", "subject", "sex", "age", *SCHEMA.ids]
    assert [row["photo"] for row in rows] == sorted(path.name for path in (folder / "labelled/photos").iterdir())
    for index, row in enumerate(rows):
        drawing = draw_photo(0, index, 64)
        assert all(row[label] in ("", str(int(label in drawing.labels))) for label in SCHEMA.ids)
        assert np.array_equal(Image.open(folder / "labelled/masks" / row["photo"].replace("jpg", "png")), drawing.mask)
    assert any("" in row.values() for row in rows)
    assert Counter(Counter(row["subject"] for row in rows).values()) == {1: 28, 2: 1}
    assert "Synthetic" in (folder / "README.txt").read_text()


def test_no_two_photos_are_near_duplicates():
    signatures = np.array([signature(draw_photo(0, index, 64).photo) for index in range(100)])
    assert not len(duplicate_pairs([""] * 100, signatures))


def test_a_returning_subject_is_photographed_anew():
    first, second = draw_photo(0, 23, 64), draw_photo(0, 24, 64)
    assert first.subject == second.subject
    assert not np.array_equal(first.mask, second.mask)


def test_a_smaller_set_is_the_start_of_a_larger_one_unless_the_seed_differs(folder, tmp_path):
    for seed in (0, 1):
        write_demo(tmp_path / str(seed), DemoSettings(photos=3, unlabelled=2, size=64, seed=seed))
    assert len(pictures(tmp_path / "0").items() & pictures(folder).items()) == 3 + 3 + 2
    assert not pictures(tmp_path / "1").items() & pictures(folder).items()
    table = "labelled/labels.csv"
    assert (folder / table).read_bytes().startswith((tmp_path / "0" / table).read_bytes())


def test_switched_off_it_writes_only_a_note(tmp_path):
    write_demo(tmp_path, DemoSettings(photos=0, unlabelled=0))
    assert [path.name for path in tmp_path.iterdir()] == ["README.txt"]
