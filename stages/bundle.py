"""Gather all that prediction needs in one folder."""

from pathlib import Path

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.datasets.settings import IngestSettings
from mirnet_core.files import read_json
from mirnet_core.imaging.crop_settings import CropSettings
from mirnet_core.inference.bundle import BundleSettings, Manifest, write_bundle
from mirnet_core.labels.schema import Schema
from stages import paths
from stages.running import read_param, read_params, run


def main() -> None:
    trained = read_json(paths.RUNS)
    entries = PhotoPack(paths.FIT_PHOTOS).entries
    sources = ", ".join(dict.fromkeys(entry.source for entry in entries))
    manifest = Manifest(
        label_schema=Schema.load(Path(read_param("schema"))),
        max_side=read_params(IngestSettings).max_side,
        crop=CropSettings.parse(read_json(paths.CROP_SETTINGS), paths.CROP_SETTINGS),
        runs=trained["runs"] if read_params(BundleSettings).runs == "all" else trained["runs"][:1],
        synthetic=any(entry.synthetic for entry in entries),
        provenance={"sources": sources} | trained["provenance"],
    )
    write_bundle(paths.MODELS, paths.BUNDLE, manifest)


if __name__ == "__main__":
    run(main)
