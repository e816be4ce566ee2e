"""The measurements against TonguExpert's own tables and labels, on photos that had no part in designing them.

python -m benchmarks.measurements TONGUEXPERT [TABLE.csv]. With no table, the photos are measured in their given masks.
"""

from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from PIL import Image
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from mirnet_core.datasets.splitting import draw
from mirnet_core.imaging.correction import Correction
from mirnet_core.imaging.io import find_photos, read_photo
from mirnet_core.imaging.measurements import MEASURES, measure_photo
from mirnet_core.progress import map_threaded

TABLES = ("P12_Tg_Shape", "P22_Tai_Shape", "L2_Labels_Predict")
THEIRS = {
    "width_to_length": "tg_w_div_h / 10",
    "coating_share": "num_tai / num_tg",
    "extent": "num_tg / tg_width / tg_height",
    "width_px": "tg_width",
    "length_px": "tg_height",
    "area_px": "num_tg",
}
# Each measure should be higher in the photos of the first kind than in those of the second.
CONTRASTS = (
    ("crack_share", "fissure_label", ["light", "severe"], ["NaN"]),
    ("crack_share", "fissure_label", ["severe"], ["NaN"]),
    ("roughness", "coating_label", ["greasy_thick"], ["greasy", "non_greasy"]),
    ("coating_b", "tai_label", ["light_yellow", "yellow"], ["white"]),
    ("body_L", "zhi_label", ["light"], ["dark"]),
)


def for_design(photo_id: str) -> bool:
    """The fifth of the photos on which the methods and their constants were chosen."""
    return draw(photo_id, 42) > 0.8


def in_given_masks(folder: Path) -> pd.DataFrame:
    photos = [path for path in find_photos(folder / "TongueImage/Raw") if not for_design(path.stem)]
    masks = {path.stem: path for path in find_photos(folder / "TongueImage/Mask")}

    def measure(row: int) -> dict[str, str]:
        mask = np.asarray(Image.open(masks[photos[row].stem]).convert("L")) > 127
        return {"photo": photos[row].name} | measure_photo(read_photo(photos[row], max(mask.shape)), mask, Correction())

    return pd.DataFrame(map_threaded(measure, len(photos), "measure"))


def main(folder: Path, table: Annotated[Path | None, typer.Argument()] = None) -> None:
    """`table` is from `mirnet measure`, or a study's measurements.csv."""
    ours = pd.read_csv(table) if table else in_given_masks(folder)
    if "split" in ours:  # the segmenter learned from the others' masks
        ours = ours[ours["split"] == "held_out"]
    ours = ours.set_index(ours["photo"].map(lambda name: Path(name).stem))[list(MEASURES)].apply(pd.to_numeric)
    paths = (folder / f"Phenotypes/{name}.txt" for name in TABLES)
    tables = [pd.read_csv(path, sep="\t", index_col="SID", keep_default_na=False) for path in paths]
    both = pd.concat([ours[~ours.index.map(for_design)], *tables], axis=1, join="inner")
    print(f"{len(both):,} photos, of which {both['area_px'].isna().sum()} were refused.")
    for name, formula in THEIRS.items():
        pairs = np.column_stack([both[name], both.eval(formula)])[both[name].notna()]
        samples = (pairs[rows] for rows in np.random.default_rng(0).integers(len(pairs), size=(1000, len(pairs))))
        low, high = np.percentile([spearmanr(sample)[0] for sample in samples], [2.5, 97.5])
        difference = np.abs(pairs[:, 0] - pairs[:, 1]).mean()
        print(f"{name}: ρ {spearmanr(pairs)[0]:.3f} ({low:.3f}–{high:.3f}), mean absolute difference {difference:.3g}")
    for name, column, higher, lower in CONTRASTS:
        rows = both[both[column].isin(higher + lower) & both[name].notna()]
        print(f"{name}: ROC-AUC {roc_auc_score(rows[column].isin(higher), rows[name]):.2f} for {column} in {higher}")


if __name__ == "__main__":
    typer.run(main)
