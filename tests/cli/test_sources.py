"""A study that has not been updated is given only layouts that its own pipeline reads."""

import pytest

from mirnet_core.autodetect.draft import Draft, layout_yaml
from mirnet_core.datasets.layout import Layout
from mirnet_core.errors import MirnetError
from mirnet_core.labels.schema import Schema
from mirnet_core.study.sources import _as_the_study_reads
from mirnet_core.study.study import Study
from tests.datasets.folders import write_files

OLD_READER = """
class Layout:
    def load(path):
        assert "mask_label" not in path.read_text() and "copy_marks" not in path.read_text()
"""


def test_an_old_study_gets_a_layout_that_it_reads_or_is_told_to_update(tmp_path):
    write_files(tmp_path, {"mirnet_core/__init__.py": "", "mirnet_core/datasets/layout.py": OLD_READER})

    def written(**keys):
        layout = Layout(masks="masks", **keys)
        return _as_the_study_reads(Study(tmp_path), Draft(layout, Schema(), layout_yaml(layout), "", ""))

    assert written(mask_label="tongue") == layout_yaml(Layout(masks="masks"))
    with pytest.raises(MirnetError, match="mirnet update"):
        written(copy_marks="_flip$")
