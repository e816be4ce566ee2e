"""`mirnet adapt`: a copy of a bundle that is fitted to another camera, from its photos and without training."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mirnet_core.errors import MirnetError, first_few
from mirnet_core.evaluation.colour import describe_curve
from mirnet_core.imaging.advice import Cause
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.batches import find_batches
from mirnet_core.imaging.camera_matching import (
    FEWEST_OF_A_CAMERA,
    NO_CURVE,
    Camera,
    CameraCurve,
    Swatches,
    mouth_box,
    stacked,
    swatches_of,
)
from mirnet_core.imaging.colour_reference import survey
from mirnet_core.imaging.correction import Corrector
from mirnet_core.imaging.io import UnreadablePhoto, decode_mask, encode_mask, read_photo
from mirnet_core.imaging.sheets import as_jpeg, contact_sheet, thumbnail
from mirnet_core.inference.bundle import COLOUR, FAMILIARITY, FORMAT, Manifest, seal
from mirnet_core.inference.outputs import list_photos, writing_bundle
from mirnet_core.inference.overwriting import Output
from mirnet_core.inference.preparation import Prepared, Preparer
from mirnet_core.inference.recalibration import GroupScore, Labelled, LabelSheet, read_sheet, recalibrate
from mirnet_core.inference.trust import refit_familiarity
from mirnet_core.progress import progress, warn

MOST_PHOTOS = 300  # more would hardly change the curve
MOST_LOST = 0.15  # the share of the tongues that clipping may have spoilt
SHOWN = 12  # photos on the sheet
ADAPTED = "adapted"  # the key in a bundle's provenance
NO_HOME = (
    "does not record its own camera's colours. If it is from before version 0.2, ask for a new one: in its study, run "
    f"`mirnet update` and then `dvc repro`. The record takes {FEWEST_OF_A_CAMERA} training photos that show something "
    "around the outline."
)


@dataclass(frozen=True)
class Adaptation:
    """What `adapt` found and did."""

    photos: int  # that the curve rests on
    curve: CameraCurve
    close: bool  # the curve makes the surroundings like the home camera's
    clipped: float  # the share of the tongues whose colour no curve can bring back
    harms: dict[str, Cause | None]  # by group, what still harms it at this camera
    scores: dict[str, GroupScore]  # by group, on the labelled photos
    sheet: Path

    def lines(self) -> Iterator[str]:
        if self.curve == NO_CURVE:
            yield f"These {self.photos} photos already match the model's own camera, so their colours stay as they are."
        else:
            yield f"Matched to the model's own camera on {self.photos} photos: {describe_curve(self.curve)}."
        if self.clipped > MOST_LOST:
            yield (
                f"This camera clips too much to be mended: {self.clipped:.0%} of the tongue is overexposed. "
                "Lower its exposure, take new photos, and adapt again."
            )
        if not self.close:
            yield (
                "No curve makes these surroundings quite like those of the training photos: the lamps or the people "
                "differ too. Grades of colour may then be shifted, so check them against labels."
            )
        yield f"Look at the photos before and after in {self.sheet}."
        if holding := [group for group, cause in self.harms.items() if not cause]:
            yield f"Expected to hold: {', '.join(holding)}."
        if harmed := [f"{group} ({cause})" for group, cause in self.harms.items() if cause]:
            yield f"Not expected to hold, and marked uncertain: {', '.join(harmed)}."
        if self.scores:
            yield "Recalibrated on the labels. Each group's macro F1 before that, and then cross-validated:"
            yield from (f"  {group}: {score}" for group, score in self.scores.items())
        elif self.harms:
            yield "Only labels can confirm that. With --labels SHEET, the model is scored and recalibrated too."


@dataclass(frozen=True)
class Sample:
    """One of the new camera's photos that shows a tongue and what is around it. Its pixels stay on disk."""

    path: Path
    encoded_mask: bytes
    turns: int
    swatches: Swatches

    def read(self, max_side: int) -> tuple[Photo, Mask]:
        return read_photo(self.path, max_side), decode_mask(self.encoded_mask)


def adapt(
    bundle: Path, paths: Sequence[Path], out: Path, labels: LabelSheet | None = None, force: bool = False
) -> Adaptation:
    """Write the adapted bundle whole or not at all, and beside it a sheet of photos before and after."""
    manifest, corrector = Manifest.load(bundle), Corrector.load(bundle / COLOUR)
    _check_bundle(bundle, manifest, bool(labels))
    if (home := corrector.home) is None:
        raise MirnetError(f"{bundle} {NO_HOME}")
    out = out.resolve()
    sheet = Output.file("--out", out.with_name(f"{out.name}_before_after.jpg"), [".jpg"], force)
    photos = [photo for photo in list_photos(paths) if photo.resolve() != sheet.path]

    with writing_bundle(out, bundle, lambda earlier: ADAPTED in earlier.provenance, force) as folder:
        labelled = read_sheet(labels, photos, manifest.label_schema) if labels else {}
        samples = _samples(photos, Preparer(bundle, manifest.crop), manifest.max_side)
        swatches = stacked(sample.swatches for sample in samples)
        curve = home.match(swatches)
        if curve != NO_CURVE and find_batches(swatches).max() >= len(home.batches):
            warn("These photos seem to come from more than one camera or light. Adapt to each of them apart.")
        corrector, clipped = _with_camera(corrector, Camera.of(swatches, curve), samples, manifest.max_side)
        for name in manifest.checksums:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(bundle / name, folder / name)
        corrector.save(folder / COLOUR)
        note = f"to another camera, on {len(samples)} photos" + (f", {len(labelled)} labelled" if labelled else "")
        manifest = manifest.model_copy(update={"format": FORMAT, "provenance": manifest.provenance | {ADAPTED: note}})
        seal(folder, manifest)
        harms, scores = _refit_classifier(folder, manifest, samples, labelled, colour_mended=clipped <= MOST_LOST)
        seal(folder, manifest)
        sheet.write(sheet.path, as_jpeg(_before_after(samples, curve, manifest.max_side)))
    return Adaptation(len(samples), curve, home.differs_only_by_a_curve(swatches), clipped, harms, scores, sheet.path)


def _with_camera(
    corrector: Corrector, camera: Camera, samples: Sequence[Sample], max_side: int
) -> tuple[Corrector, float]:
    """The corrector for the samples' camera, and the share of their tongues that is lost to clipping."""
    surveys, lost = [], []
    for sample in samples:
        photo, mask = sample.read(max_side)
        corrected = camera.curve.apply(photo)
        surveys.append(survey(corrected, mask, sample.turns))
        # The home camera clips too. Only what it would not have clipped is lost.
        lost.append(((photo[mask] >= 254) & (corrected[mask] < 250)).any(axis=1).mean())
    reference, seen = corrector.reference, [each for each in surveys if each]
    changes = {
        "cameras": {} if camera.curve == NO_CURVE else {ADAPTED: camera},
        "reference": reference.tolerating(seen, 0.75).framed_as(seen) if reference and seen else reference,
    }
    return corrector.model_copy(update=changes), float(np.mean(lost))


def _check_bundle(bundle: Path, manifest: Manifest, has_labels: bool) -> None:
    if ADAPTED in manifest.provenance:
        raise MirnetError(f"{bundle} is adapted already. Give the bundle that it was made from.")
    if has_labels:
        manifest.require_classifier(bundle)
    if has_labels and manifest.exported:
        raise MirnetError(f"--labels: {bundle} is an export, which cannot be recalibrated. Give its bundle.")


def _samples(photos: Sequence[Path], preparer: Preparer, max_side: int) -> list[Sample]:
    """The photos that can be compared with the home camera's, each picture once."""

    def look(path: Path) -> Sample | None:
        try:
            photo = read_photo(path, max_side)
        except UnreadablePhoto:
            return None
        prepared = preparer.one(photo)
        swatches = swatches_of(photo, prepared.mask, prepared.turns)
        return None if swatches is None else Sample(path, encode_mask(prepared.mask), prepared.turns, swatches)

    chosen = [photos[row] for row in np.sort(np.random.default_rng(0).permutation(len(photos))[:MOST_PHOTOS])]
    looks = list(progress(preparer.map(look, chosen), "comparing", len(chosen)))
    if left_out := [path for path, sample in zip(chosen, looks, strict=True) if not sample]:
        warn(f"{first_few(left_out)}: left out, since they are unreadable, or show no tongue or nothing around it.")
    samples = list({sample.swatches.tobytes(): sample for sample in looks if sample}.values())
    if len(samples) < FEWEST_OF_A_CAMERA:
        raise MirnetError(
            f"Adapting takes {FEWEST_OF_A_CAMERA} different photos that show a tongue with lips and skin around it, "
            f"and there are {len(samples)}. Add more from the same camera, each of another person."
        )
    return samples


def _refit_classifier(
    folder: Path, manifest: Manifest, samples: Sequence[Sample], labelled: dict[Path, Labelled], colour_mended: bool
) -> tuple[dict[str, Cause | None], dict[str, GroupScore]]:
    """Fit the warning `unfamiliar` anew in the adapted bundle, and its calibration if some photos are labelled."""
    if not manifest.runs:
        return {}, {}
    preparer = Preparer(folder, manifest.crop)

    def prepare(path: Path) -> Prepared | None:
        with suppress(UnreadablePhoto):
            return preparer.one(read_photo(path, manifest.max_side))
        return None

    paths = list(dict.fromkeys([*(sample.path for sample in samples), *labelled]))
    results = progress(preparer.map(prepare, paths), "preparing", len(paths))
    prepared = {path: item for path, item in zip(paths, results, strict=True) if item and item.found}
    familiarity, harms = refit_familiarity(folder, list(prepared.values()), colour_mended)
    familiarity.save(folder / FAMILIARITY)
    if not labelled:
        return harms, {}
    if not (answered := [path for path in labelled if path in prepared]):
        raise MirnetError("--labels: no tongue was found in any of the labelled photos.")
    if left_out := [path for path in labelled if path not in prepared]:
        warn(f"{first_few(left_out)}: no tongue was found, so these labels are neither learned from nor scored.")
    crops = np.stack([prepared[path].crop for path in answered])
    return harms, recalibrate(folder, manifest, crops, [labelled[path] for path in answered])


def _before_after(samples: Sequence[Sample], curve: CameraCurve, max_side: int) -> Photo:
    """A sheet of photos before and after the curve. It shows only the mouth, and so no face."""
    tiles, captions = [], []
    for sample in samples[:: len(samples) // SHOWN][:SHOWN]:
        photo, mask = sample.read(max_side)
        mouth = thumbnail(photo[mouth_box(mask).slices])
        tiles += [mouth, curve.apply(mouth)]
        captions += [f"Before: {sample.path.name}", "After: unchanged" if curve == NO_CURVE else "After"]
    return contact_sheet(tiles, captions, columns=6)
