"""Note the checksums of the files in data/imported/ that each stage starts from.

A stage depends on its own note, not on the whole folder, so a new teacher does not retrain the segmenter.
"""

from pathlib import Path

from mirnet_core.files import checksum, write_json
from stages.support import paths
from stages.support.paths import imported, imported_model
from stages.support.running import read_param, run

READERS = {"segmenter": ("segmenter.from_bundle", "segmenter.yolo_weights"), "teacher": ("strategies.teacher",)}


def main() -> None:
    for stage, keys in READERS.items():
        write_note(stage, [imported(str(name), key) for key in keys if (name := read_param(key))])
    write_note(
        "automask", [Path(imported_model(str(read_param(key)))) for key in ("automask.detector", "automask.sam")]
    )


def write_note(stage: str, named: list[Path]) -> None:
    checksums = {file.as_posix(): checksum(file) for path in named for file in files_of(path)}
    write_json(paths.IMPORTS / f"{stage}.json", checksums)


def files_of(path: Path) -> list[Path]:
    return sorted(file for file in (path, *path.rglob("[!.]*")) if file.is_file())


if __name__ == "__main__":
    run(main)
