"""Note what each stage starts from in data/imported/: the files' checksums, and which labels of a bundle match.

A stage depends on its own note, not on the whole folder, so a new teacher does not retrain the segmenter.
"""

from pathlib import Path

from mirnet_core.files import checksum, write_json
from mirnet_core.inference.bundle import Manifest
from mirnet_core.inference.transfer import label_map_of, network_files, starting_manifest
from mirnet_core.labels.schema import Schema
from mirnet_core.progress import warn
from stages.support import paths
from stages.support.paths import imported, imported_model
from stages.support.running import read_param, run


def main() -> None:
    drafting = [Path(imported_model(str(read_param(key)))) for key in ("automask.detector", "automask.sam")]
    notes: dict[str, object] = {"teacher": {}, "pretrain": {}, "automask": checksums(*drafting)}
    notes["segmenter"] = checksums(*filter(None, map(named, ("segmenter.from_bundle", "segmenter.yolo_weights"))))
    if teacher := named("strategies.teacher"):
        notes["teacher"] = {"files": checksums(teacher), "labels": matching_labels(teacher)}
    if start := named("pretrain.from_bundle"):
        manifest = starting_manifest(start)
        columns = {own: manifest.label_schema.ids.index(other) for own, other in matching_labels(start).items()}
        notes["pretrain"] = {"bundle": start.name, "files": checksums(*network_files(start)), "columns": columns}
    notes["holdout"] = {bundle.name: photo_hashes(bundle) for bundle in (teacher, start) if bundle}
    for stage, note in notes.items():
        write_json(paths.IMPORTS / f"{stage}.json", note)
    warn_of_bundles_in_git()


def named(key: str) -> Path | None:
    return imported(str(name), key) if (name := read_param(key)) else None


def photo_hashes(bundle: Path) -> str:
    if not (hashes := Manifest.read(bundle).photo_hashes):
        warn(f"{bundle.as_posix()} does not record its training photos, so they cannot be kept out of your scores.")
    return hashes


def matching_labels(bundle: Path) -> dict[str, str]:
    from mirnet_core.autodetect.matching import match_labels  # imports pandas

    own, file = Schema.load(Path(read_param("schema"))), label_map_of(bundle)
    matches = match_labels(own, Manifest.read(bundle).label_schema, file if file.exists() else None)
    print(f"{bundle.as_posix()}:", *matches.describe(file.as_posix()), sep="\n  ")
    return matches.pairs


def warn_of_bundles_in_git() -> None:
    for manifest in sorted(paths.IMPORTED.glob("*/bundle.json")):
        if not Path(f"{(bundle := manifest.parent.as_posix())}.dvc").exists():
            warn(f"git would keep the weights in {bundle} for ever. Run `dvc add {bundle}`, so that DVC does.")


def checksums(*places: Path) -> dict[str, str]:
    files = (file for place in places for file in sorted((place, *place.rglob("[!.]*"))) if file.is_file())
    return {file.as_posix(): checksum(file) for file in files}


if __name__ == "__main__":
    run(main)
