"""Which photo a cell names, where many photos have the same file name."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mirnet_core.datasets import names
from tests.datasets.folders import labels, read, write_files, write_photos

FOLDERS = st.lists(st.sampled_from("abcde"), max_size=3)
PATHS = st.builds(lambda folders, name: "/".join([*folders, name]), FOLDERS, st.sampled_from(["t.jpg", "t.png"]))


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(PATHS, min_size=10, max_size=30, unique=True), st.lists(PATHS, min_size=1, max_size=8))
def test_the_index_of_namesakes_finds_what_comparing_every_one_finds(photos, cells):
    quick = names.NameIndex(photos).match(cells)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(names, "_FEW", len(photos))
        assert quick == names.NameIndex(photos).match(cells)


@pytest.mark.parametrize("cell", ["photos/s{}/tongue.jpg", "D:\\clinic\\s{}\\tongue.jpg", "tongue.jpg"])
def test_each_subjects_photo_gets_its_own_row(tmp_path, cell):
    write_photos(tmp_path, [f"photos/s{n}/tongue.jpg" for n in range(10, 22)])
    rows = [[cell.format(n), f"s{n}", int(n < 13)] for n in range(21, 9, -1)]
    write_files(tmp_path, {"labels.csv": [["photo", "subject", "crack"], *rows]})
    assert labels(read(tmp_path)) == {"labels.crack": [1] * 3 + [0] * 9}
