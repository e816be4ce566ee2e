"""`mirnet predict`: a table of labels, and on request each photo's mask and occlusion maps."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from mirnet_core.errors import MirnetError
from mirnet_core.imaging.advice import ADVICE_COLUMNS, advice_cells
from mirnet_core.imaging.sheets import contact_sheet, heat_overlay
from mirnet_core.inference.outputs import (
    as_text,
    check_pictures,
    list_photos,
    open_table,
    remove_pictures,
    save_mask,
    save_picture,
)
from mirnet_core.inference.overwriting import Output
from mirnet_core.inference.predictor import Prediction, Predictor, note_for
from mirnet_core.progress import progress

Rows = Iterable[tuple[Path, Prediction]]


def predict_files(
    bundle: Path, paths: Sequence[Path], out: Path, masks: Path | None, explain: Path | None, force: bool
) -> tuple[Counter[str], str]:
    """Write the predictions for the photos at `paths`. Returns their number by status, and the disclaimer."""
    if masks and explain and masks.resolve() == explain.resolve():
        raise MirnetError("--masks and --explain both write STEM.png. Give each its own folder.")
    table = Output.file("--out", out, WRITERS, force)
    mask_files = Output("--masks", masks, force) if masks else None
    map_files = Output("--explain", explain, force) if explain else None
    folders = [output for output in (mask_files, map_files) if output]
    photos = list_photos(paths, folders)
    for output in folders:
        check_pictures(photos, output, output.path, maps=output is map_files)
    counts: Counter[str] = Counter()

    def rows(predictor: Predictor) -> Iterator[tuple[Path, Prediction]]:
        results = predictor.predict_many(photos, explain=bool(explain))
        for photo, result in zip(photos, progress(results, "predict", len(photos)), strict=True):
            counts[result.status] += 1
            for output in folders:
                remove_pictures(photo, output, output.path)
            if mask_files and result.mask is not None:
                save_mask(result.mask, photo, mask_files, mask_files.path)
            if map_files and result.evidence:
                save_occlusion_maps(result, photo, map_files)
            yield photo, result

    with ExitStack() as locks:
        for output in (table, *folders):
            locks.enter_context(output.locked())
        predictor = Predictor.load(bundle)
        note = note_for(predictor.synthetic)
        with table.writing(out) as partial:
            WRITERS[out.suffix.lower()](partial, predictor.labels, rows(predictor), note)
    return counts, note


def write_csv(path: Path, labels: Sequence[str], rows: Rows, note: str) -> None:
    """Write the predictions a row at a time, with the columns `ID` and `ID.p` for each label."""
    with open_table(path) as file:
        writer = csv.writer(file)
        columns = [name for label in labels for name in (label, f"{label}.p")]
        header = ["photo", "status", *columns, "uncertain", "warnings", *ADVICE_COLUMNS, "note"]
        writer.writerow(as_text(name, "'") for name in header)
        for photo, result in rows:
            cells = [cell for label in labels for cell in _cells(result, label)]
            remarks = [as_text("; ".join(items), "'") for items in (result.uncertain, result.warnings)]
            remarks += advice_cells(result.status, result.warnings).values()
            writer.writerow([as_text(str(photo), "./"), result.status, *cells, *remarks, _noted(result, note)])


def write_json_lines(path: Path, labels: Sequence[str], rows: Rows, note: str) -> None:
    """Write the predictions a line at a time, as a JSON object each."""
    with path.open("w", newline="\n", encoding="utf-8", errors="backslashreplace") as file:
        for photo, result in rows:
            record = {
                "photo": str(photo),
                "status": result.status,
                "labels": {label: int(value) for label, value in result.labels.items()},
                "probabilities": {label: round(value, 6) for label, value in result.probabilities.items()},
                "uncertain": result.uncertain,
                "warnings": result.warnings,
                "advice": [each._asdict() for each in result.advice],
                "note": _noted(result, note),
            }
            print(json.dumps(record, ensure_ascii=False), file=file)


WRITERS = {".csv": write_csv, ".jsonl": write_json_lines}


def save_occlusion_maps(result: Prediction, photo: Path, output: Output) -> None:
    """Write STEM.png with every label's map, and each map alone in the folder STEM."""
    assert result.crop is not None
    folder = output.path / photo.stem
    tiles, captions = [result.crop], ["For research. Not a diagnosis."]
    for number, (label, heat) in enumerate(result.evidence.items(), 1):
        answer, name = "YES" if result.labels[label] else "no", re.sub(r"[^\w.-]", "_", label)
        tiles.append(heat_overlay(result.crop, heat))
        captions.append(f"{number} {label}: {answer} {result.probabilities[label]:.2f}")
        save_picture(tiles[-1], output, folder / f"{number:02}_{name}.png")
    save_picture(contact_sheet(tiles, captions, columns=6), output, output.path / f"{photo.stem}.png")


def _noted(result: Prediction, note: str) -> str:
    error = result.chart_delta_e
    return note if error is None else f"{note} Corrected by the colour chart in the photo, to ΔE {error:.2f}."


def _cells(result: Prediction, label: str) -> tuple[int | str, str]:
    return (int(result.labels[label]), f"{result.probabilities[label]:.6f}") if result.labels else ("", "")
