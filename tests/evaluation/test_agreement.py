from contextlib import chdir

import numpy as np
import pytest

from benchmarks.agreement import agreement
from mirnet_core.datasets.catalogue import save_records
from mirnet_core.evaluation.metrics import Outcome
from mirnet_core.files import write_json
from mirnet_core.imaging.colour_statistics import FEATURE_COUNT
from mirnet_core.labels.schema import BUILT_IN, Schema
from mirnet_core.labels.table import LabelTable
from stages.support import paths
from tests.evaluation.simulated import cohort

SCHEMA = Schema.load(BUILT_IN / "tonguexpert.yaml")
MANUAL = """SID labels_tai labels_zhi labels_fissure labels_tooth_mk
patient-0 white NA NA NA
patient-1 yellow NA light NA
patient-2 white NA NA NA
trained-on yellow dark severe severe
"""


def test_agreement_counts_the_manual_labels_of_held_out_photos_alone(tmp_path):
    fit, test = cohort(30, SCHEMA), cohort(4, SCHEMA)
    answers = ["coating.greasy", "coating_color.white", "body_color.dark", "fissure.none", "tooth_marks.none"]
    said = np.tile(np.isin(SCHEMA.ids, answers), (4, 1))
    outcome = Outcome(np.arange(4), test.usable, 1.0 * said, said, said, said, np.zeros((4, 5), bool))
    with chdir(tmp_path):
        write_json(paths.FIT_SCHEMA, SCHEMA.model_dump())
        LabelTable(SCHEMA.ids, fit.truth).save(paths.FIT_LABELS)
        LabelTable(SCHEMA.ids, test.truth).save(paths.TEST_LABELS)
        save_records(fit.records, paths.FIT_RECORDS)
        save_records(test.records, paths.TEST_RECORDS)
        outcome.save(paths.OUTCOMES / "test.npz")
        np.save(paths.OUTCOMES / "crops.npy", np.full((4, 8, 8, 3), 150, np.uint8))
        paths.USABLE.parent.mkdir()
        np.save(paths.USABLE, fit.usable)
        np.save(paths.COLOUR_STATISTICS, np.zeros((30, FEATURE_COUNT)))
    (tmp_path / "Phenotypes").mkdir()
    (tmp_path / "Phenotypes/L1_Labels_Manual.txt").write_text(MANUAL.replace(" ", "\t"))

    model = agreement(tmp_path, tmp_path).loc["model"].drop(["low", "high"]).to_dict()
    # F1 is 4/5 for white, and 0 for yellow and for light fissures.
    assert model == pytest.approx({"photos": 3, "macro_f1": 0.8 / 3, "coating_color": 2 / 3, "fissure": 0})
