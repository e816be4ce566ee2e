"""Deciding what a study outlines in its photos, and what its segmenter will learn from."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from mirnet_core.datasets.listing import PhotoFile
from mirnet_core.errors import MirnetError
from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.io import UnreadablePhoto, read_photo
from mirnet_core.params.nesting import assign
from mirnet_core.params.recipe import NO_SURROUNDINGS, defaults, load_recipe, pretrained_weights
from mirnet_core.progress import warn
from mirnet_core.segmentation.segmenter import CutOutSegmenter, is_cut_out
from mirnet_core.segmentation.settings import TONGUE, AutomaskSettings, target_named
from mirnet_core.study.study import Study

ENOUGH_MASKS = 50  # or half of a smaller source
SAMPLE = 10  # photos
CUT_OUT_SHARE = 0.8
CLEAR_TONGUE = 0.25  # the detector gives a real tongue about 0.4, and a reddish mole up to 0.2
LEAST_SIDE = 128  # pixels; in a smaller photo the detector may miss a tongue
OTHER_PHOTOS = (
    "For other photos than tongues, give `mirnet init` or `mirnet use` either --whole-photos, which classifies them "
    'as they are, or --prompt TEXT, which outlines another thing, such as --prompt "a skin lesion".'
)


def choose_target(study: Study, prompts: Sequence[str]) -> list[str]:
    """Have the study outline what `prompts` describe, or nothing if there are none. Returns what changed, in words."""
    target = target_named(prompts[0]) if prompts else None
    drafting = {"prompts": prompts, "lookalikes": (), "shadow": 0} if target not in (TONGUE, None) else {}
    automask = AutomaskSettings.parse(drafting, "--prompt").model_dump(mode="json")
    with study.params.editing() as params:
        segmenter = params["segmenter"]
        if target is None:
            whole = defaults()["segmenter"] | {"model": "none", "target": None}
            changes = assign(params, {"segmenter": whole, "automask": automask, "correct": NO_SURROUNDINGS})
        else:
            values = {"automask": {key: automask[key] for key in ("prompts", "lookalikes", "shadow")}}
            if segmenter["target"] is None:
                values["correct"] = dict.fromkeys(NO_SURROUNDINGS, True)
            values["segmenter"] = {"target": target}
            if segmenter["model"] == "none" or (segmenter["from_bundle"] and segmenter["target"] != target):
                trained = load_recipe("cpu")["segmenter"] if pretrained_weights(params) else {}
                values["segmenter"] = defaults()["segmenter"] | trained | {"target": target}
            changes = assign(params, values)
            if files := [
                file for source in study.params.fit_sources().values() for file in study.listing(source).files
            ]:
                changes += filter(None, [choose_masks(params, files, first=True)])
    study.note_in_marker(chose_target=True)
    return changes


def choose_masks(params: Any, files: Sequence[PhotoFile], first: bool) -> str:
    """Edit `params` for a new source of fit photos, and say what was chosen. The `first` source starts the study."""
    segmenter, automask = params["segmenter"], params["automask"]
    masks, target = sum(bool(file.mask) for file in files), segmenter["target"]
    if target is None:
        return "The photos are taken whole: nothing is outlined, and no colour is corrected by its surroundings."
    if segmenter["from_bundle"]:
        return ""
    if segmenter["model"] == "none":
        return "segmenter.model is none, so these masks train nothing. Set it to deeplab to use them." if masks else ""
    if masks >= min(ENOUGH_MASKS, len(files) / 2):
        return ""

    untrained = defaults()["segmenter"] | {"model": "none", "target": target}
    needs_no_segmenter = first and not masks
    hint = f" {OTHER_PHOTOS}" if target == TONGUE else ""
    cut_outs = [_is_cut_out(photo, target) for photo in _sample([file for file in files if not file.mask], 256)]
    if cut_outs and np.mean(cut_outs) >= CUT_OUT_SHARE:
        if not needs_no_segmenter:
            return ""
        assign(segmenter, untrained)
        return f"Each photo shows a {target} that is already cut out, so segmenter.model is now none.{hint}"
    if automask["enabled"] or pretrained_weights(params):
        automask.update(enabled=True, waiting=False)
        drafts = min(automask["photos"], len(files) - masks)
        return f"Photos lack masks, so automask.enabled is true: `dvc repro` will draft up to {drafts:,}."
    automask["waiting"] = True
    advice = "This recipe downloads nothing; after `mirnet use cpu`, foundation models draft the missing masks."
    if not needs_no_segmenter:
        return advice
    assign(segmenter, untrained)
    return f"With no masks to learn from, segmenter.model is now none: the model sees whole photos. {advice}{hint}"


def require_tongue(files: Sequence[PhotoFile], settings: AutomaskSettings) -> None:
    """Stop if the detector that will draft the masks sees no tongue in a sample. It would outline any red spot."""
    photos = [photo for photo in _sample(files, 1024) if max(photo.shape) >= LEAST_SIDE]
    if not photos or any(file.box for file in files):
        return
    print(f"Looking for a tongue in a sample, with {settings.detector}. It is downloaded from huggingface.co, once.")
    from mirnet_core.segmentation.foundation import Detector  # imports torch

    try:
        detector = Detector(settings.detector, settings.prompts)
    except MirnetError:
        warn(f"The detector could not be loaded, so the photos are taken to show tongues. {OTHER_PHOTOS}")
        return
    if not any(detector.detect(photo).score >= CLEAR_TONGUE for photo in photos):
        raise MirnetError(
            f"No tongue was found in a sample of {len(photos)} photos, so nothing was changed. {OTHER_PHOTOS} "
            "If they do show tongues, give --prompt tongue."
        )


def _is_cut_out(photo: Photo, target: str) -> bool:
    """Whether the photo shows the target alone on a backdrop. A tongue must also be reddish."""
    if not is_cut_out(photo):
        return False
    red, green, _ = np.median(photo[CutOutSegmenter().segment_one(photo).mask], axis=0)
    return target != TONGUE or bool(red > 1.05 * green)


def _sample(files: Sequence[PhotoFile], side: int) -> Iterator[Photo]:
    for file in files[:: max(1, len(files) // SAMPLE)][:SAMPLE]:
        with suppress(UnreadablePhoto):  # ingest reports it
            yield read_photo(file.path, side)
