"""What colour correction does to TonguExpert's photos, untouched and under simulated faults of lighting.

python -m benchmarks.colour TONGUEXPERT [--photos 300]
"""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from benchmarks.lighting import FAULTS
from mirnet_core.datasets import layout as layouts
from mirnet_core.datasets.duplicates import duplicate_pairs
from mirnet_core.datasets.holdout import hold_out
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.datasets.settings import HoldoutSettings
from mirnet_core.datasets.source import read_source
from mirnet_core.evaluation.baselines import colour_alone
from mirnet_core.evaluation.colour import colour_error
from mirnet_core.evaluation.metrics import macro_f1
from mirnet_core.imaging.arrays import Crops, Mask, Photo
from mirnet_core.imaging.colour_fitting import fit_corrector
from mirnet_core.imaging.colour_reference import survey
from mirnet_core.imaging.colour_statistics import colour_statistics
from mirnet_core.imaging.correction import Corrector, CorrectSettings
from mirnet_core.imaging.crop import CropSettings
from mirnet_core.imaging.sheets import thumbnail
from mirnet_core.inference.preparation import prepare
from mirnet_core.labels import schema as schemas
from mirnet_core.labels.table import Truth

Pair = tuple[Photo, Mask]

CROP = CropSettings(size=64)
SCHEMA = schemas.Schema.load(schemas.BUILT_IN / "tonguexpert.yaml")


@dataclass(frozen=True)
class Part:
    pairs: list[Pair]
    truth: Truth


def main(folder: Path, photos: int = 300) -> None:
    fit, scored = read_parts(folder, photos)
    off = Corrector(settings=CorrectSettings())
    on = fit_corrector((survey(*pair) for pair in fit.pairs), CorrectSettings())
    original = crops(scored.pairs, off)
    learned = [colour_statistics(crops(fit.pairs, corrector)) for corrector in (off, on)]
    print(f"Fitted on {len(fit.pairs)} photos, and scored on {len(scored.pairs)}.\n")
    print("| Fault | ΔE as taken | ΔE corrected | F1 as taken | F1 corrected |\n|---|---|---|---|---|")
    for name, fault in FAULTS.items():
        rng = np.random.default_rng(0)
        faulty = [(fault(photo, rng), mask) for photo, mask in scored.pairs]
        results = [crops(faulty, corrector) for corrector in (off, on)]
        errors = [f"{colour_error(each, original).mean():.1f}" for each in results]
        f1s = [f"{colour_f1(fit.truth, *pair, scored.truth):.3f}" for pair in zip(learned, results, strict=True)]
        print(f"| {' | '.join([name, *errors, *f1s])} |")


def read_parts(folder: Path, count: int) -> tuple[Part, Part]:
    """Every third photo fits, and a sample of the others is scored. A default study's test photos do neither."""
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "photos.zip")
        catalogue = read_source(folder, layouts.Layout.load(layouts.BUILT_IN / "tonguexpert.yaml"), SCHEMA, pack=path)
        records, pack = catalogue.records, PhotoPack(path)
        copies = duplicate_pairs(list(records["digest"]), catalogue.signatures)
        rows = np.flatnonzero(hold_out(records, copies, HoldoutSettings()).fit & (records["mask"] != ""))
        rng = np.random.default_rng(0)

        def part(rows: np.ndarray) -> Part:
            return Part([small_pair(pack, row) for row in rows], catalogue.labels.values[rows])

        return part(rng.permutation(rows[rows % 3 == 0])), part(rng.permutation(rows[rows % 3 > 0])[:count])


def small_pair(pack: PhotoPack, row: int) -> Pair:
    photo, mask = pack.photo(row), np.asarray(pack.mask(row), np.uint8) * 255
    return thumbnail(photo), thumbnail(mask) > 127


def crops(pairs: list[Pair], corrector: Corrector) -> Crops:
    return np.stack([prepare(photo, mask, 0, corrector, CROP).crop for photo, mask in pairs])


def colour_f1(fit_truth: Truth, fit_colours: np.ndarray, scored: Crops, truth: Truth) -> float:
    """Macro F1 of the colour groups, for a logistic regression that is trained on untouched photos."""
    outcome = colour_alone(fit_truth, fit_colours, colour_statistics(scored), np.ones(len(scored), bool), SCHEMA)
    columns = [column for key, group in SCHEMA.groups.items() if group.colour for column in SCHEMA.columns[key]]
    return macro_f1(truth[:, columns], outcome.decisions[:, columns])


if __name__ == "__main__":
    typer.run(main)
