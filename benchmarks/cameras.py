"""Each group's macro F1 on the validation photos, under camera changes: `python -m benchmarks.cameras STUDY CHANGE...`.

The report's table is on the test photos, which must not be used to choose a recipe.
"""

from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from mirnet_core import Predictor
from mirnet_core.datasets.folds import load_folds
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.metrics import label_f1, macro
from mirnet_core.imaging.camera import CAMERA_CHANGES
from mirnet_core.labels.schema import Schema
from mirnet_core.labels.table import LabelTable
from stages.support import paths


def main(study: Path, changes: list[str]) -> None:
    with chdir(study):
        schema, rows = Schema.load(paths.FIT_SCHEMA), load_folds(paths.FOLDS)[0].score
        truth, pack = LabelTable.load(paths.FIT_LABELS).values[rows], PhotoPack(paths.FIT_PHOTOS)
        predictor, scores = Predictor.load(paths.BUNDLE), {}
        for name in changes:
            photos = (CAMERA_CHANGES[name].apply(pack.photo(row), (-1) ** n) for n, row in enumerate(rows))
            said = [[bool(each.labels.get(label)) for label in schema.ids] for each in predictor.predict_many(photos)]
            f1 = label_f1(truth, np.array(said))
            scores[name] = {key: float(macro(f1[columns])) for key, columns in schema.columns.items()}
    print(pd.DataFrame(scores).T.round(3).to_string())


if __name__ == "__main__":
    typer.run(main)
