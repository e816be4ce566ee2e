"""Deciding, when a source is added, what its study's segmenter will learn from."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from mirnet_core.datasets.listing import PhotoFile
from mirnet_core.imaging.io import UnreadablePhoto, read_photo
from mirnet_core.params.nesting import assign
from mirnet_core.params.recipe import pretrained_weights
from mirnet_core.segmentation.segmenter import is_cut_out
from mirnet_core.segmentation.settings import SegmenterSettings

ENOUGH_MASKS = 50  # or half of a smaller source
SAMPLE = 15
CUT_OUT_SHARE = 0.8


def choose_masks(params: Any, files: Sequence[PhotoFile], first: bool) -> str:
    """Edit `params` for a new source of fit photos, and say what was chosen. The `first` source starts the study."""
    segmenter, automask = params["segmenter"], params["automask"]
    masks = sum(bool(file.mask) for file in files)
    if segmenter["from_bundle"]:
        return ""
    if segmenter["model"] == "none":
        return "segmenter.model is none, so these masks train nothing. Set it to deeplab to use them." if masks else ""
    if masks >= min(ENOUGH_MASKS, len(files) / 2):
        return ""
    if _are_cut_out([file for file in files if not file.mask]):
        if masks or not first:
            return ""
        assign(segmenter, SegmenterSettings(model="none").model_dump())
        return "These photos are already cut out, so segmenter.model is now none."
    if automask["enabled"] or pretrained_weights(params):
        automask.update(enabled=True, waiting=False)
        drafts = min(automask["photos"], len(files) - masks)
        return f"Photos lack masks, so automask.enabled is true: `dvc repro` will draft up to {drafts:,}."
    automask["waiting"] = True
    advice = "This recipe downloads nothing; after `mirnet use cpu`, foundation models draft the missing masks."
    if masks or not first:
        return advice
    assign(segmenter, SegmenterSettings(model="none").model_dump())
    return f"With no masks to train a segmenter on, segmenter.model is now none: the model sees whole photos. {advice}"


def _are_cut_out(files: Sequence[PhotoFile]) -> bool:
    verdicts = []
    for file in files[:: max(1, len(files) // SAMPLE)]:
        with suppress(UnreadablePhoto):  # ingest reports it
            verdicts.append(is_cut_out(read_photo(file.path, 256)))
    return bool(verdicts) and sum(verdicts) >= CUT_OUT_SHARE * len(verdicts)
