"""Stage: a mask for every fit photo."""

import shutil
from collections.abc import Iterator

from mirnet_core.datasets.pack import MaskPack, PhotoPack, write_masks
from mirnet_core.imaging.arrays import Mask
from mirnet_core.progress import progress
from mirnet_core.segmentation.manual import checked_manual_masks
from mirnet_core.segmentation.masks import Choice, check_choices, choose_mask, write_review
from mirnet_core.segmentation.segmenter import load_segmenter
from mirnet_core.segmentation.settings import MasksSettings, SegmenterCard, SegmenterSettings
from mirnet_core.segmentation.turns import store_turns
from stages.support import paths
from stages.support.running import read_params, run


def main() -> None:
    """Segment the fit photos, and export the least certain for the user to correct."""
    settings = read_params(MasksSettings)
    pack = PhotoPack(paths.FIT_PHOTOS)
    manual = checked_manual_masks(pack)
    manual.warn_of_unmatched()
    segmenter_settings = read_params(SegmenterSettings)
    finish_segmenter(segmenter_settings)
    segmenter = load_segmenter(paths.SEGMENTER)
    choices: list[Choice] = []

    def masks() -> Iterator[Mask]:
        chosen = segmenter.map(lambda row: choose_mask(pack, row, manual, segmenter), range(len(pack)))
        for mask, choice in progress(chosen, "masks", len(pack)):
            choices.append(choice)
            yield mask

    write_masks(paths.MASKS, masks())
    store_turns(paths.MASKS, [choice.turns for choice in choices])
    check_choices(choices, segmenter_settings.target)
    write_review(paths.MASK_REVIEW, pack, MaskPack(paths.MASKS), manual, choices, settings.review)


def finish_segmenter(settings: SegmenterSettings) -> None:
    """Give the trained segmenter its `min_certainty`. One that comes from a bundle keeps its own."""
    shutil.copytree(paths.TRAINED_SEGMENTER, paths.SEGMENTER, copy_function=shutil.copyfile, dirs_exist_ok=True)
    if not settings.from_bundle:
        SegmenterCard.load(paths.SEGMENTER).model_copy(update={"settings": settings}).save(paths.SEGMENTER)


if __name__ == "__main__":
    run(main)
