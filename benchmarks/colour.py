"""What each step of colour correction does to real photos, untouched and under simulated faults of lighting."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.lighting import FAULTS, LINEAR, Fault
from mirnet_core.datasets import layout as layouts
from mirnet_core.datasets.duplicates import duplicate_pairs
from mirnet_core.datasets.holdout import hold_out
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.datasets.settings import HoldoutSettings
from mirnet_core.datasets.source import read_source
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.baselines import colour_alone
from mirnet_core.evaluation.colour_error import colour_error
from mirnet_core.evaluation.metrics import macro_f1
from mirnet_core.imaging.arrays import Crops, Mask, Photo
from mirnet_core.imaging.colour_statistics import colour_statistics
from mirnet_core.imaging.correct_settings import CorrectSettings
from mirnet_core.imaging.correction import Corrector
from mirnet_core.imaging.crop import mask_crop
from mirnet_core.imaging.crop_settings import CropSettings
from mirnet_core.imaging.light import LUMINANCE, to_bytes, to_encoded
from mirnet_core.imaging.prepare import corrected_crop
from mirnet_core.labels import schema as schemas
from mirnet_core.labels.table import Truth
from mirnet_core.progress import progress
from mirnet_core.report.sheets import thumbnail

Pair = tuple[Photo, Mask]
Method = Callable[[Photo, Mask], Photo]

CROP = CropSettings(size=64)
REFERENCE_PHOTOS = 400
STEPS = ("dehaze", "illuminant", "shading")
VARIANTS = ((), *((step,) for step in STEPS), STEPS[:2], STEPS)


@dataclass(frozen=True)
class Part:
    pairs: list[Pair]
    truth: Truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of photos with masks and labels")
    parser.add_argument("--layout", type=Path, default=layouts.BUILT_IN / "tonguexpert.yaml")
    parser.add_argument("--schema", type=Path, default=schemas.BUILT_IN / "tonguexpert.yaml")
    parser.add_argument("--other", type=Path, help="another camera's photos, in images/ and masks/")
    parser.add_argument("--photos", type=int, default=500, help="how many to score")
    arguments = parser.parse_args()
    try:
        schema = schemas.Schema.load(arguments.schema)
        fit, scored = read_parts(arguments.data, layouts.Layout.load(arguments.layout), schema, arguments.photos)
        compare(f"{arguments.data.name}, fitted on {len(fit.pairs)}", fit, scored, schema)
        if arguments.other:
            layout = layouts.Layout(photos="images", masks="masks")
            own, other = read_parts(arguments.other, layout, schemas.Schema(), arguments.photos)
            compare(f"{arguments.other.name}, fitted on {arguments.data.name}", fit, other, schemas.Schema())
            compare(f"{arguments.other.name}, fitted on {len(own.pairs)} of its own", own, other, schemas.Schema())
    except MirnetError as error:
        parser.exit(1, f"Error: {error}\n")


def read_parts(folder: Path, layout: layouts.Layout, schema: schemas.Schema, count: int) -> tuple[Part, Part]:
    """Every third photo fits, and a sample of the others is scored. A default study's test photos do neither."""
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "photos.zip")
        catalogue = read_source(folder, layout, schema, pack=path)
        records, pack = catalogue.records, PhotoPack(path)
        copies = duplicate_pairs(list(records["digest"]), catalogue.signatures)
        rows = np.flatnonzero(hold_out(records, copies, HoldoutSettings()).fit & (records["mask"] != ""))
        rng = np.random.default_rng(0)
        fit, scored = rng.permutation(rows[rows % 3 == 0]), rng.permutation(rows[rows % 3 > 0])[:count]
        if not len(fit) or not len(scored):
            raise MirnetError(f"{folder}: too few photos have a mask to measure anything.")

        def part(rows: np.ndarray) -> Part:
            return Part([small_pair(pack, row) for row in rows], catalogue.labels.values[rows])

        return part(fit), part(scored)


def small_pair(pack: PhotoPack, row: int) -> Pair:
    photo, mask = pack.photo(row), np.asarray(pack.mask(row), np.uint8) * 255
    return thumbnail(photo), thumbnail(mask) > 127


def compare(title: str, fit: Part, scored: Part, schema: schemas.Schema) -> None:
    """Print Markdown tables with a row per method and a column per fault."""
    original = crops(partial(mask_crop, settings=CROP), scored.pairs)
    faulty = {name: spoil(scored.pairs, fault) for name, fault in FAULTS.items()}
    errors, f1s = {}, {}
    for name, method in progress(dict(methods(fit.pairs)).items(), title, unit="method"):
        results = [crops(method, pairs) for pairs in faulty.values()]
        errors[name] = [colour_error(result, original) for result in results]
        if any(group.colour for group in schema.groups.values()):
            f1s[name] = colour_f1(crops(method, fit.pairs), fit.truth, results, scored.truth, schema)

    print(f"\n## {title}; {len(original)} scored")
    print_table("CIEDE2000: median / mean (share of the mean removed)", describe_errors(errors))
    if f1s:
        print_table("Macro F1 of the colour groups", {name: [f"{f1:.3f}" for f1 in row] for name, row in f1s.items()})


def methods(pairs: list[Pair]) -> Iterator[tuple[str, Method]]:
    reference = Corrector.fit(pairs[:REFERENCE_PHOTOS], CorrectSettings()).reference
    for steps in VARIANTS:
        settings = CorrectSettings(**{step: step in steps for step in STEPS})
        corrector = Corrector(settings=settings, reference=reference if steps else None)
        yield " + ".join(steps) or "none", partial(corrected_crop, corrector=corrector, settings=CROP)
    yield "plain shades of grey", shades_of_grey


def shades_of_grey(photo: Photo, mask: Mask) -> Photo:
    """For comparison, the textbook method: the 6-norm of the surroundings is taken to be grey."""
    light = np.mean(LINEAR[photo[~mask]] ** 6, axis=0) ** (1 / 6)
    return to_bytes(to_encoded(LINEAR[mask_crop(photo, mask, CROP)] * (light @ LUMINANCE) / light))


def spoil(pairs: list[Pair], fault: Fault) -> list[Pair]:
    rng = np.random.default_rng(0)
    return [(fault(photo, rng), mask) for photo, mask in pairs]


def crops(method: Method, pairs: list[Pair]) -> Crops:
    return np.stack([method(photo, mask) for photo, mask in pairs])


def colour_f1(fit: Crops, fit_truth: Truth, results: list[Crops], truth: Truth, schema: schemas.Schema) -> list[float]:
    """One logistic regression, trained on untouched photos that passed through the same method, scores each result."""
    features = colour_statistics(np.concatenate(results))
    outcome = colour_alone(fit_truth, colour_statistics(fit), features, np.ones(len(features), bool), schema)
    columns = [column for key, group in schema.groups.items() if group.colour for column in schema.columns[key]]
    return [macro_f1(truth[:, columns], part[:, columns]) for part in np.split(outcome.decisions, len(results))]


def describe_errors(errors: dict[str, list[np.ndarray]]) -> dict[str, list[str]]:
    def cell(after: np.ndarray, before: np.ndarray) -> str:
        removed = f" ({1 - after.mean() / before.mean():.0%})" if before.any() and after is not before else ""
        return f"{np.median(after):.1f} / {after.mean():.1f}{removed}"

    return {name: list(map(cell, row, errors["none"])) for name, row in errors.items()}


def print_table(title: str, rows: dict[str, list[str]]) -> None:
    print(f"\n{title}\n")
    for cells in (["Steps", *FAULTS], ["---"] * (len(FAULTS) + 1), *([name, *row] for name, row in rows.items())):
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
