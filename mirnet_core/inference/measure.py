"""`mirnet measure`: a row of measurements for each photo, from the corrected photo at full size."""

import csv
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from mirnet_core.evaluation.familiarity import Familiarity
from mirnet_core.imaging.advice import ADVICE_COLUMNS, Advice, advice_cells, advice_for
from mirnet_core.imaging.io import UnreadablePhoto, read_photo, upright_size
from mirnet_core.imaging.looks import WIDTH, looks_of
from mirnet_core.imaging.measurements import NOT_OUTLINED, Row, columns_of, measure_photo
from mirnet_core.imaging.quality import measure_quality
from mirnet_core.inference.bundle import FAMILIARITY
from mirnet_core.inference.outputs import as_text, list_photos, open_table
from mirnet_core.inference.overwriting import Output
from mirnet_core.inference.predictor import DISCLAIMER
from mirnet_core.inference.preparation import refusal_warnings
from mirnet_core.inference.segment import TongueFinder
from mirnet_core.inference.sheet import as_cells, read_facts
from mirnet_core.progress import progress


def measure_files(
    model: Path, paths: Sequence[Path], out: Path, force: bool, prompts: Sequence[str] = ()
) -> tuple[Counter[str], int, Counter[Advice]]:
    """Write the table for the photos at `paths`.

    Returns their number by status, how many a chart corrected, and how many got each piece of advice.
    """
    table = Output.file("--out", out, [".csv"], force)
    photos, facts = list_photos(paths), read_facts(paths)
    counts, charts, advised = Counter[str](), 0, Counter[Advice]()
    with table.locked(), table.writing(out) as path, open_table(path) as file:
        finder = TongueFinder.load(model, photos, prompts)
        # No classifier is run, so a chart serves whether or not the bundle learned with charts.
        finder.corrector = finder.corrector.model_copy(update={"by_chart": finder.corrector.settings.chart})
        measured = list(progress(finder.segmenter.map(partial(_measure, finder), photos), "measure", len(photos)))
        _add_warnings(measured, Familiarity.load(model / FAMILIARITY))
        columns = [*columns_of(finder.target), *ADVICE_COLUMNS, "note"]
        headings, known = as_cells(facts, ["photo", *columns])
        writer = csv.DictWriter(file, ["photo", *columns, *headings])
        writer.writeheader()
        for photo, (row, _) in zip(photos, measured, strict=True):
            counts[row["status"]] += 1
            charts += "chart_delta_e" in row
            faults = row["status"], row["warnings"].split("; "), finder.target
            advised.update(advice_for(*faults))
            name = as_text(str(photo), "./")
            writer.writerow({"photo": name, **known.get(photo, {}), **row, **advice_cells(*faults), "note": DISCLAIMER})
    return counts, charts, advised


def _add_warnings(measured: Sequence[tuple[Row, np.ndarray | None]], familiarity: Familiarity) -> None:
    """Add to each row the warnings that `predict` would give of its light, framing, distance and sharpness."""
    found = [(row, looks) for row, looks in measured if looks is not None]
    verdicts = familiarity.judge(np.reshape([looks for _, looks in found], (-1, WIDTH)))
    for (row, _), verdict in zip(found, verdicts, strict=True):
        row["warnings"] = "; ".join(filter(None, verdict.warnings(row["warnings"].split("; "))))


def _measure(finder: TongueFinder, path: Path) -> tuple[Row, np.ndarray | None]:
    """The photo's row, and its looks if they are to be judged."""
    try:
        photo, result, correction = finder.find(path)
        mask = result.mask
        if not mask.any():
            return {"status": "no_tongue", "warnings": "; ".join(refusal_warnings(photo, result.refusal))}, None
        if finder.target and not finder.segmenter.outlines(photo):
            return NOT_OUTLINED, None
        side = max(upright_size(path))
        full = read_photo(path, side) if side > max(mask.shape) else None
    except UnreadablePhoto as error:
        return {"status": "unreadable", "warnings": as_text(error.reason, "'")}, None
    # Colours that a chart has corrected are right in any light.
    looks = None if correction.chart else looks_of(photo, mask, correction, measure_quality(photo, mask))
    return measure_photo(photo, mask, correction, full, finder.target, result.turns), looks
