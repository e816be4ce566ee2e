"""Which mask each fitted photo gets."""

from dataclasses import dataclass
from typing import Literal

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.segmentation import dice
from mirnet_core.imaging.arrays import Mask
from mirnet_core.progress import warn
from mirnet_core.segmentation.interface import Segmenter
from mirnet_core.segmentation.manual import ManualMasks


@dataclass(frozen=True)
class Choice:
    row: int
    origin: Literal["manual", "segmenter", "given", "none"]
    certainty: float | None = None  # the segmenter's
    dice_with_given: float | None = None


def choose_mask(pack: PhotoPack, row: int, manual: ManualMasks, segmenter: Segmenter) -> tuple[Mask, Choice]:
    """A manual mask wins. The segmenter's beats a given one, so that training sees what prediction will."""
    photo = pack.photo(row)
    if (corrected := manual.mask(row, photo)) is not None:
        return corrected, Choice(row, "manual")
    result, given = segmenter.segment_one(photo), pack.mask(row)
    if result.found:
        agreement = None if given is None else dice(given, result.mask)
        return result.mask, Choice(row, "segmenter", result.certainty, agreement)
    if given is not None:
        return given, Choice(row, "given", result.certainty)
    return result.mask, Choice(row, "none", result.certainty)


def check_choices(choices: list[Choice]) -> None:
    """Stop if most photos have no mask, and warn of refusals, which will recur in prediction."""
    missing, given = (sum(choice.origin == origin for choice in choices) for origin in ("none", "given"))
    if missing > len(choices) / 2:
        raise MirnetError(
            f"The segmenter found no tongue in {missing} of {len(choices)} photos. Add masks of such photos to "
            "data/manual_masks/, raise segmenter.steps, or lower segmenter.min_certainty."
        )
    if missing or given:
        warn(
            f"the segmenter found no tongue in {missing + given} of {len(choices)} photos: {given} keep their given "
            f"mask and {missing} are left out. See metrics/mask_review/."
        )
