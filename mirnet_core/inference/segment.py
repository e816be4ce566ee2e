"""`mirnet segment`: each photo's mask and corrected crop, without labels."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from mirnet_core.datasets.settings import IngestSettings
from mirnet_core.errors import MirnetError
from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.colour_reference import survey
from mirnet_core.imaging.correction import Correction, Corrector, CorrectSettings
from mirnet_core.imaging.crop import CropSettings, mask_crop
from mirnet_core.imaging.io import UnreadablePhoto, decode_mask, encode_mask, read_photo
from mirnet_core.inference.bundle import COLOUR, SEGMENTER, Manifest
from mirnet_core.inference.outputs import check_pictures, list_photos, remove_pictures, save_mask, save_picture
from mirnet_core.inference.overwriting import Output
from mirnet_core.inference.preparation import locate
from mirnet_core.progress import progress, warn
from mirnet_core.segmentation.segmenter import Segmentation, Segmenter, load_segmenter
from mirnet_core.segmentation.settings import TONGUE, AutomaskSettings, SegmenterCard, target_named

MASKS, CROPS = "masks", "crops"
AUTO_SIZE = 512


def segment_files(
    model: Path, paths: Sequence[Path], out: Path, size: int | None, prompts: Sequence[str], force: bool
) -> Counter[str]:
    """Write masks/STEM.png and crops/STEM.png for the photos at `paths`. Returns their number by status."""
    output = Output("--out", out, force)
    photos = list_photos(paths, [output])
    for folder in (MASKS, CROPS):
        check_pictures(photos, output, out / folder)
    with output.locked():
        finder = TongueFinder.load(model, photos, prompts)
        finder.crop = finder.crop.model_copy(update={"size": size or finder.crop.size})
        return Counter(_segment(finder, path, output) for path in progress(photos, "segment"))


def _segment(finder: "TongueFinder", path: Path, output: Output) -> str:
    """Write one photo's mask and crop, and return its status."""
    for folder in (MASKS, CROPS):
        remove_pictures(path, output, output.path / folder)
    try:
        photo, result, correction = finder.find(path)
    except UnreadablePhoto as error:
        warn(str(error))
        return "unreadable"
    save_mask(result.mask, path, output, output.path / MASKS)
    if not result.found:
        warn(f"{path}: no {finder.target} was found, so its mask is empty and it has no crop.")
        return "no_tongue"
    crop = mask_crop(Corrector.apply(photo, correction), result.mask, finder.crop, result.turns)
    save_picture(crop, output, output.path / CROPS / f"{path.stem}.png")
    return "ok"


@dataclass
class TongueFinder:
    """Gives a photo's mask and colour correction: by a bundle, or with `auto` by the models that need no training."""

    segmenter: Segmenter
    corrector: Corrector
    max_side: int
    crop: CropSettings
    target: str | None  # what is outlined, or None for whole photos
    known: dict[Path, bytes] = field(default_factory=dict)  # encoded masks, at a thousandth of an array's size

    @classmethod
    def load(cls, model: Path, photos: Sequence[Path], prompts: Sequence[str] = ()) -> Self:
        if str(model) == "auto":
            by_chart = Corrector(settings=CorrectSettings(), by_chart=True)
            crop, sought = CropSettings(size=AUTO_SIZE), target_named(prompts[0]) if prompts else TONGUE
            finder = cls(auto_segmenter(prompts), by_chart, IngestSettings().max_side, crop, sought)
            finder._fit_colours(photos)
            return finder
        if prompts:
            raise MirnetError("--prompt has no effect with a bundle. Give auto as the model.")
        manifest, target = Manifest.load(model), SegmenterCard.load(model / SEGMENTER).settings.target
        segmenter, corrector = load_segmenter(model / SEGMENTER), Corrector.load(model / COLOUR)
        return cls(segmenter, corrector, manifest.max_side, manifest.crop, target)

    def find(self, path: Path) -> tuple[Photo, Segmentation, Correction]:
        photo = read_photo(path, self.max_side)
        if path not in self.known:
            return photo, *locate(photo, self.segmenter, self.corrector)
        mask = decode_mask(self.known[path])
        return photo, Segmentation(mask, 1.0), self.corrector.estimate(photo, mask)

    def _fit_colours(self, photos: Sequence[Path]) -> None:
        """With no study to compare with, a photo without a chart is corrected towards the typical one of the batch."""
        from mirnet_core.imaging.colour_fitting import FEWEST_PHOTOS, fit_corrector  # imports scikit-learn

        surveys, chartless = [], False
        for path in progress(photos, "finding tongues"):
            with suppress(UnreadablePhoto):  # it is reported when it is read again
                photo, result, correction = self.find(path)
                self.known[path] = encode_mask(result.mask)
                surveys.append(survey(Corrector.apply(photo, correction), result.mask))
                chartless |= result.found and not correction.chart
        if chartless:
            self.corrector = fit_corrector(surveys, CorrectSettings()).model_copy(update={"by_chart": True})
        if chartless and not self.corrector.reference:
            warn(
                "Colours are not corrected in a photo without a colour chart: "
                f"that takes {FEWEST_PHOTOS} photos that show more than a tongue."
            )


def auto_segmenter(prompts: Sequence[str]) -> Segmenter:
    settings = AutomaskSettings.parse({"prompts": prompts, "lookalikes": ()} if prompts else {}, "--prompt")
    print(f"{settings.detector} and {settings.sam} draw these masks. They are downloaded once, about 770 MB.")
    from mirnet_core.segmentation.automask import AutoSegmenter  # imports torch

    return AutoSegmenter.load(settings)
