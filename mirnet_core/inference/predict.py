"""`mirnet predict`: a table of labels, and on request each photo's mask and occlusion maps."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from mirnet_core.errors import MirnetError
from mirnet_core.imaging.advice import Advice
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
from mirnet_core.inference.predictor import DISCLAIMER, Prediction, Predictor, note_for
from mirnet_core.inference.sheet import Facts, as_cells, read_facts
from mirnet_core.progress import progress

Rows = Iterable[tuple[Path, Prediction]]


@dataclass
class Summary:
    """What a command says of its photos at the end. An answer is one group's labels for one photo."""

    note: str = DISCLAIMER
    statuses: Counter[str] = field(default_factory=Counter)
    advice: Counter[Advice] = field(default_factory=Counter)  # the number of photos that got each
    answers: int = 0  # asked for, of every photo that could be read
    usable: int = 0  # given, and not marked uncertain

    def add(self, result: Prediction, groups: int) -> None:
        self.statuses[result.status] += 1
        self.advice.update(result.advice)
        if result.status != "unreadable":
            self.answers += groups
        if result.status == "ok":
            self.usable += groups - len(result.uncertain)


def predict_files(
    bundle: Path, paths: Sequence[Path], out: Path, masks: Path | None, explain: Path | None, force: bool
) -> Summary:
    """Write the predictions for the photos at `paths`."""
    if masks and explain and masks.resolve() == explain.resolve():
        raise MirnetError("--masks and --explain both write STEM.png. Give each its own folder.")
    table = Output.file("--out", out, WRITERS, force)
    mask_files = Output("--masks", masks, force) if masks else None
    map_files = Output("--explain", explain, force) if explain else None
    folders = [output for output in (mask_files, map_files) if output]
    photos = list_photos(paths, folders)
    for output in folders:
        check_pictures(photos, output, output.path, maps=output is map_files)
    summary, facts = Summary(), read_facts(paths, label_ending=".true")

    def rows(predictor: Predictor) -> Iterator[tuple[Path, Prediction]]:
        results = predictor.predict_many(photos, explain=bool(explain))
        for photo, result in zip(photos, progress(results, "predict", len(photos)), strict=True):
            summary.add(result, len(predictor.groups))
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
        summary.note = note_for(predictor.synthetic)
        with table.writing(out) as partial:
            WRITERS[out.suffix.lower()](partial, predictor.labels, rows(predictor), summary.note, facts)
    return summary


def write_csv(path: Path, labels: Sequence[str], rows: Rows, note: str, facts: Facts | None = None) -> None:
    """Write the predictions a row at a time, with the columns `ID` and `ID.p` for each label, and then the `facts`."""
    columns = Prediction(status="ok", label_ids=labels).as_row()
    headings, known = as_cells(facts or {}, columns)
    with open_table(path) as file:
        writer = csv.writer(file)
        writer.writerow([*map(_cell, columns), *headings])
        for photo, result in rows:
            _, *cells = replace(result, label_ids=labels, note=note).as_row().values()
            own = known.get(photo, {})
            writer.writerow([as_text(str(photo), "./"), *map(_cell, cells), *map(own.get, headings)])


def write_json_lines(path: Path, labels: Sequence[str], rows: Rows, note: str, facts: Facts | None = None) -> None:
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
                "note": result.full_note,
            }
            if facts:
                record["sheet"] = facts.get(photo, {})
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


def _cell(value: str | float | None) -> str | int | None:
    if isinstance(value, float):
        return f"{value:.6f}"
    return as_text(value, "'") if isinstance(value, str) else value
