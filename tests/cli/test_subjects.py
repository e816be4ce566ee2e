"""Two sources that share subject ids."""

from pathlib import Path

import pytest

from mirnet_core import MirnetError
from mirnet_core.datasets.layout import Layout
from mirnet_core.datasets.source import Listing
from mirnet_core.labels.schema import Schema
from tests.cli.clinic import mirnet
from tests.datasets.folders import snapshot, write_files, write_photos


def add(name, ids, *flags, sex="F", age=20):
    folder, photos = Path("..", name), [f"{letter}.jpg" for letter in "abcd"]
    write_photos(folder, photos, start=ord(name[0]))
    rows = [[photo, ids[row % 2], sex, age, row // 2] for row, photo in enumerate(photos)]
    write_files(folder, {"labels.csv": [["photo", "patient_id", "sex", "age", "crack"], *rows]})
    mirnet("add", name, folder, "--in-place", *flags)
    listing = Listing(folder, Layout.load(Path(f"layouts/{name}.yaml")), Schema.load(Path("schema.yaml")))
    return set(listing.annotations.facts["subject"])


def test_add_stops_at_shared_ids_until_it_is_told_whether_they_are_the_same_people(clinic):
    north = add("north", ["P1", "P2"])
    before = snapshot(clinic.root)
    with pytest.raises(
        MirnetError, match=r"north has 1 of .* p-001 is male 85 here, and female 20 there.*--other-people"
    ):
        add("south", ["p-001", "P3"], sex="M", age=85)
    assert snapshot(clinic.root) == before
    south = add("south", ["P1", "P2"], "--other-people")
    assert not south & north
    assert add("south", ["P1", "P2"]) == south
    assert add("winter", ["P1", "P2"], "--same-people-as", "south") == south
    assert add("later", ["P1", "P2"], "--same-people-as", "north") == north
    assert add("later", ["P1", "P2"]) == north


def test_a_refresh_that_brings_the_first_shared_id_stops_too_and_an_external_source_never_does(clinic):
    add("north", ["P1", "P2"])
    add("east", ["P1", "P2"], "--role", "external")
    add("south", ["P3", "P4"])
    Path("../south").rename("../copied")
    mirnet("add", "south", "../copied")
    with pytest.raises(MirnetError, match="--same-people-as north"):
        add("south", ["P1", "P4"])


@pytest.mark.parametrize("form", ["P{:03}_visit{}.jpg", "{}_{}.jpg"])
def test_a_second_visit_that_is_appended_joins_the_first(clinic, tmp_path, form):
    for visit, flags in ((1, ()), (2, ("--append",))):
        write_photos(tmp_path / str(visit), [form.format(person, visit) for person in range(1, 7)], start=10 * visit)
        mirnet("add", "own", tmp_path / str(visit), *flags)
    subjects = Listing(Path("data/raw/own"), Layout.load(Path("layouts/own.yaml")), Schema()).annotations.facts[
        "subject"
    ]
    assert subjects[::2] == subjects[1::2]
    assert len(set(subjects)) == 6
