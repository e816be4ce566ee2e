"""The bundle: one folder of safetensors and JSON that holds all that prediction needs.

Its parts lie as they do in a study's models/ folder:

    bundle.json         format version, schema, photo and crop settings, runs, provenance, checksums
    segmenter/  colour/
    familiarity/        what the training photos look like, for the warning `unfamiliar`
    backbone/           only if frozen, when all runs share it
    classifiers/RUN/    the base model
    specialists/RUN/    specialists, calibration and thresholds
"""

import shutil
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from mirnet_core.errors import MirnetError
from mirnet_core.files import checksum, read_json, write_json
from mirnet_core.imaging.crop import CropSettings
from mirnet_core.labels.schema import Schema
from mirnet_core.report.outdated import refuse_outdated
from mirnet_core.settings import Settings, Versioned

# Format 1 has no familiarity, and its networks have ImageNet's normalisation and the read-out `auto`.
# Before format 3, every network sees the crop as it is, and a specialist's answer replaces the base model's.
FORMAT = 3
MANIFEST = "bundle.json"
SEGMENTER, COLOUR, BACKBONE, CLASSIFIERS, SPECIALISTS = "segmenter", "colour", "backbone", "classifiers", "specialists"
FAMILIARITY = "familiarity"


class BundleSettings(Settings):
    """What goes into models/bundle."""

    section = "bundle"

    runs: Literal["first", "all"] = Field("first", description="the first fold and seed, or the average of all")


class Manifest(Versioned):
    """The content of bundle.json."""

    format: int = Field(FORMAT, ge=1, strict=True)
    label_schema: Schema
    max_side: int = Field(gt=0)
    crop: CropSettings
    runs: tuple[str, ...]  # none, if the study had no labels
    synthetic: bool  # trained on the drawn demo set
    provenance: dict[str, str]
    looks: dict[str, tuple[float, float]] = {}  # of the training photos: each trait's median and sd
    photo_hashes: str = Field("", pattern=r"^[A-Za-z0-9+/=]*$")  # perceptual, of the training photos, in base64
    exported: bool = False  # the networks are ONNX files
    checksums: dict[str, str] = {}

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        if not path.is_file():
            raise MirnetError(f"{folder}: not a bundle, since it has no {MANIFEST}. A study's is in models/bundle.")
        return cls.parse(read_json(path), path)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read a bundle's manifest. Every file must be as it was written, and a study's own bundle up to date."""
        manifest = cls.read(folder)
        refuse_outdated(folder)
        for name, expected in manifest.checksums.items():
            if not (folder / name).is_file() or checksum(folder / name) != expected:
                raise MirnetError(f"{folder / name}: missing or damaged. Copy the bundle again.")
        return manifest

    def require_classifier(self, folder: Path) -> None:
        if not self.runs:
            raise MirnetError(f"{folder} has no classifier, since its study had no labels. Use `mirnet segment`.")


def write_bundle(models: Path, folder: Path, manifest: Manifest) -> None:
    """Copy the parts that the manifest's runs need from a study's models/ folder, and seal them."""
    of_runs = [f"{part}/{run}" for part in (CLASSIFIERS, SPECIALISTS) for run in manifest.runs]
    for part in (SEGMENTER, COLOUR, FAMILIARITY, BACKBONE, *of_runs):
        shutil.copytree(models / part, folder / part, copy_function=shutil.copyfile)
    seal(folder, manifest)


def seal(folder: Path, manifest: Manifest) -> None:
    """Write the manifest, with the checksum of every other file in the folder."""
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / MANIFEST)
    checksums = {path.relative_to(folder).as_posix(): checksum(path) for path in files}
    write_json(folder / MANIFEST, manifest.model_copy(update={"checksums": checksums}).model_dump(mode="json"))
