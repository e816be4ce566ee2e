"""Appending the folder that `mirnet suggest` wrote, once its sheet is filled in, to a source of any arrangement."""

import csv
import zlib
from collections import defaultdict
from filecmp import cmp
from pathlib import Path, PurePosixPath

from mirnet_core.datasets.appending import by_name
from mirnet_core.datasets.layout import Layout, TableFile
from mirnet_core.datasets.listing import photos_and_masks
from mirnet_core.datasets.names import Name
from mirnet_core.datasets.tables import read_table
from mirnet_core.errors import MirnetError

PHOTOS, PHOTO = "photos/", "photo"
SHEETS = ("labels.csv", "labels.xlsx")


def is_labelled_sheet(batch: Path, layout: Layout) -> bool:
    """Whether the batch is such a folder, and not merely more of a source that is arranged in the same way."""
    others = [name for name in by_name(batch) if not name.startswith(PHOTOS)]
    if not others or not set(others) <= set(SHEETS):
        return False
    is_alike = (layout.photos, layout.columns.photo, layout.masks) == (PHOTOS[:-1], PHOTO, ())
    if is_alike and not (batch / ".gitignore").exists():  # which `suggest` writes
        return False
    try:
        table = read_table(batch, TableFile(file=others[-1]), PHOTO)
    except MirnetError:
        return False
    return any(row[table.position(PHOTO) or 0].startswith(PHOTOS) for _, row in table.rows)


def joined_with_sheet(source: Path, batch: Path, layout: Layout) -> tuple[dict[str, Path], TableFile]:
    """Each file of the grown source by its name, and the layout's entry for the sheet. `batch` is a scratch copy.

    A photo that the source has already only gains its row. Another is added, under a new name if its own is taken.
    """
    if len(sheets := [name for name in SHEETS if (batch / name).exists()]) > 1:
        raise MirnetError(f"--append: the folder has both {' and '.join(sheets)}. Remove the one that is empty.")
    table = read_table(batch, TableFile(file=sheets[0]), PHOTO)
    column, files, photos = table.position(PHOTO) or 0, by_name(source), photos_and_masks(source, layout)[0]
    stems, by_size = {Name.parse(name).stem for name in photos.values()}, defaultdict(list)
    for path in photos:
        by_size[path.stat().st_size].append(path)

    prefix = f"{layout.subject_prefix}/" if layout.subject_prefix else ""  # of subjects; the layout adds it again
    rows = []
    for number, row in table.rows:
        path, name = batch / row[column], row[column].removeprefix(PHOTOS)
        if not path.is_file() or ".." in path.parts or name == row[column]:
            raise MirnetError(f'{sheets[0]}, row {number}: the folder has no photo "{row[column]}". Restore that cell.')
        same = [photos[each] for each in by_size[path.stat().st_size] if cmp(each, path, shallow=False)]
        if same:
            name = name if name in same else same[0]
        else:
            name = PurePosixPath(name).name  # a source's folders may stand for labels
            if Name.parse(name).stem in stems:
                name = f"{path.stem}-{zlib.crc32(path.read_bytes()):08x}{path.suffix}"
            stems.add(Name.parse(name).stem)
            files[PurePosixPath(layout.photos.replace("*", "suggested"), name).as_posix()] = path
        cells = [cell.removeprefix(prefix) for cell in row]
        rows.append([*cells[:column], name, *cells[column + 1 :]])

    # Named by its photos, so that a corrected sheet takes the place of the earlier one.
    name = f"suggested.appended-{zlib.crc32(repr(sorted(row[column] for row in rows)).encode())}.csv"
    with (batch / name).open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([table.header, *rows])
    return files | {name: batch / name}, TableFile(file=name, photo=PHOTO)
