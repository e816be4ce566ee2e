"""`mirnet predict`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mirnet_core.errors import MirnetError

if TYPE_CHECKING:
    from mirnet_core.inference.prediction import Prediction


def predict(
    model: Annotated[Path, typer.Argument(help="A bundle, such as a study's models/bundle.")],
    photos: Annotated[list[Path], typer.Argument(help="Photos, or folders to search for them.")],
    out: Annotated[Path, typer.Option(help="The table to write: FILE.csv or FILE.jsonl.")],
    masks: Annotated[Path | None, typer.Option(help="Also write each mask to this folder, as STEM.png.")] = None,
    explain: Annotated[Path | None, typer.Option(help="Also draw in this folder where the model looked.")] = None,
) -> None:
    """Label photos with a trained model. For research, not diagnosis."""
    from mirnet_core.files import replacing
    from mirnet_core.inference.photo_outputs import check_outputs, save_evidence, save_mask
    from mirnet_core.inference.prediction import note_for
    from mirnet_core.inference.tables import WRITERS
    from mirnet_core.progress import progress

    if out.suffix.lower() not in WRITERS or out.is_dir():
        raise MirnetError(f"--out {out}: give a file name that ends in .csv or .jsonl.")
    files = _list_photos(photos)
    for option, folder in (("--masks", masks), ("--explain", explain)):
        if folder:
            check_outputs(files, folder, option)
    if masks and explain and masks.resolve() == explain.resolve():
        raise MirnetError("--masks and --explain both write STEM.png. Give each its own folder.")

    from mirnet_core.inference.predictor import Predictor  # last, since importing torch takes seconds

    predictor = Predictor.load(model)
    note = note_for(predictor.synthetic)
    counts: Counter[str] = Counter()

    def rows() -> Iterator[tuple[Path, "Prediction"]]:
        results = predictor.predict_many(files, explain=bool(explain))
        for file, result in zip(files, progress(results, "predict", len(files)), strict=True):
            counts[result.status] += 1
            if masks and result.mask is not None:
                save_mask(result.mask, file, masks)
            if explain and result.evidence:
                save_evidence(result, file, explain)
            yield file, result

    with replacing(out) as partial:
        WRITERS[out.suffix.lower()](partial, predictor.labels, rows(), note)
    print(f"Wrote {out}: {', '.join(f'{count} {status}' for status, count in counts.items())}.\n{note}")


def _list_photos(paths: list[Path]) -> list[Path]:
    from mirnet_core.imaging.reading import find_photos

    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise MirnetError(f"{path}: no such file or folder.")
        found = find_photos(path) if path.is_dir() else [path]
        if not found:
            raise MirnetError(f"{path}: no JPEG, PNG, BMP, TIFF, WebP or HEIC photo in this folder.")
        files += found
    return list(dict.fromkeys(files))
