"""`mirnet measure`: a row of measurements for each photo, from the corrected photo at full size."""

import csv
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from mirnet_core.imaging.advice import ADVICE_COLUMNS, advice_cells
from mirnet_core.imaging.io import UnreadablePhoto, read_photo, upright_size
from mirnet_core.imaging.measurements import NOT_OUTLINED, Row, columns_of, measure_photo
from mirnet_core.imaging.quality import frame_warnings
from mirnet_core.inference.outputs import as_text, list_photos, open_table
from mirnet_core.inference.overwriting import Output
from mirnet_core.inference.predictor import DISCLAIMER
from mirnet_core.inference.segment import TongueFinder
from mirnet_core.inference.sheet import as_cells, read_facts
from mirnet_core.progress import progress


def measure_files(
    model: Path, paths: Sequence[Path], out: Path, force: bool, prompts: Sequence[str] = ()
) -> tuple[Counter[str], int]:
    """Write the table for the photos at `paths`. Returns their number by status, and how many a chart corrected."""
    table = Output.file("--out", out, [".csv"], force)
    photos, facts = list_photos(paths), read_facts(paths)
    counts, charts = Counter[str](), 0
    with table.locked(), table.writing(out) as path, open_table(path) as file:
        finder = TongueFinder.load(model, photos, prompts)
        # No classifier is run, so a chart serves whether or not the bundle learned with charts.
        finder.corrector = finder.corrector.model_copy(update={"by_chart": finder.corrector.settings.chart})
        rows = finder.segmenter.map(partial(_measure, finder), photos)
        columns = [*columns_of(finder.target), *ADVICE_COLUMNS, "note"]
        headings, known = as_cells(facts, ["photo", *columns])
        writer = csv.DictWriter(file, ["photo", *headings, *columns])
        writer.writeheader()
        for photo, row in zip(photos, progress(rows, "measure", len(photos)), strict=True):
            counts[row["status"]] += 1
            charts += "chart_delta_e" in row
            advice = advice_cells(row["status"], row["warnings"].split("; "))
            name = as_text(str(photo), "./")
            writer.writerow({"photo": name, **known.get(photo, {}), **row, **advice, "note": DISCLAIMER})
    return counts, charts


def _measure(finder: TongueFinder, path: Path) -> Row:
    try:
        photo, mask, correction = finder.find(path)
        if not mask.any():
            return {"status": "no_tongue", "warnings": "; ".join(frame_warnings(photo))}
        if finder.target and not finder.segmenter.outlines(photo):
            return NOT_OUTLINED
        side = max(upright_size(path))
        full = read_photo(path, side) if side > max(mask.shape) else None
    except UnreadablePhoto as error:
        return {"status": "unreadable", "warnings": as_text(error.reason, "'")}
    return measure_photo(photo, mask, correction, full, finder.target)
