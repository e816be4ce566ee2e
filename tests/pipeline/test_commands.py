"""The `mirnet` command as a process of its own."""

import json
import sys

from tests.datasets.test_recognise import tonguexpert
from tests.studies import Study


def test_help_imports_no_heavy_library(tmp_path):
    code = "import sys, mirnet_core.cli.main; print(*sys.modules)"
    assert not {"numpy", "pydantic", "dvc"} & set(Study(tmp_path).run(sys.executable, "-c", code).split())


def test_check_counts_labels_and_fails_only_if_the_data_is_unusable(tmp_path):
    table = tonguexpert(tmp_path) / "Phenotypes/L2_Labels_Predict.txt"
    found = json.loads(Study(tmp_path).run("mirnet", "check", ".", "--json"))
    assert (found["photos"], found["masks"], found["labels"]["fissure.none"]) == (2, 2, 1)
    table.write_text(table.read_text().replace("dark", "purple"))
    assert 'row 3, column "zhi_label": found "purple"' in Study(tmp_path).run("mirnet", "check", ".", fails=True)
