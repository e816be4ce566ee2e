"""What `dvc repro` will download in a study, and how long it will take."""

import numpy as np

from mirnet_core.datasets.source import Listing
from mirnet_core.errors import MirnetError
from mirnet_core.labels.table import UNKNOWN
from mirnet_core.networks.devices import device_name
from mirnet_core.params.recipe import pretrained_weights
from mirnet_core.params.sections import Params
from mirnet_core.segmentation.settings import AutomaskSettings
from mirnet_core.study.estimate import PhotoCounts, duration, estimate
from mirnet_core.study.study import Study

LONG = 86400  # seconds
SHOWN_STAGES = 4


def outlook(study: Study) -> list[str]:
    """The sentences that end `init` and `use`. It times a step of each network, which takes some seconds."""
    try:
        params = Params.parse(study.params.read(), "params.yaml")
    except MirnetError as error:
        return [f"`dvc repro` will stop at this:\n{error}"]
    lines = [_downloads(params)]
    try:
        photos = _count_photos(study, params)
        seconds = {stage: cost.seconds for stage, cost in estimate(params, study.schema, photos).items()}
    except MirnetError as error:
        return [*lines, f"Its time cannot be estimated. {error}"]
    total = sum(seconds.values())
    slowest = sorted(seconds.keys() - {"settings"}, key=lambda stage: -seconds[stage])[:SHOWN_STAGES]
    parts = ", ".join(f"{stage} {duration(seconds[stage])}" for stage in slowest)
    lines.append(
        f"On this machine's {device_name()}, a whole run on {photos.fit + photos.test:,} photos takes about "
        f"{duration(total)}. The slowest stages are {parts}."
    )
    if total > LONG:
        lines.append("`mirnet use` lists the recipes. Some are made for a laptop, and others need a GPU.")
    return lines


def _downloads(params: Params) -> str:
    names, drafting, default = pretrained_weights(params.model_dump()), params.automask, AutomaskSettings()
    parts = [f"the pretrained weights of {' and '.join(names)}"] if names else []
    if drafting.enabled:
        size = " (770 MB)" if (drafting.detector, drafting.sam) == (default.detector, default.sam) else ""
        parts.append(f"{drafting.detector} and {drafting.sam}{size}, which draft the masks")
    if not parts:
        return "`dvc repro` downloads nothing."
    return f"`dvc repro` downloads from huggingface.co, once: {'; '.join(parts)}. No photo leaves this computer."


def _count_photos(study: Study, params: Params) -> PhotoCounts:
    own, share = study.params.own_sources(), params.holdout.test_share
    counts = [_count_source(study.listing(source), share) for source in own.values()]
    if len(own) < len(params.sources):
        test = round(share * params.demo.photos)
        counts.append((params.demo.photos - test, params.demo.unlabelled, test, params.demo.photos - test))
    return PhotoCounts(*np.sum(counts, 0).tolist())


def _count_source(listing: Listing, test_share: float) -> tuple[int, int, int, int]:
    """The source's photos, in the order of the fields of `PhotoCounts`."""
    photos, notes = len(listing.files), listing.annotations
    if listing.role == "external":
        return 0, 0, photos, 0
    labelled = int((notes.truth != UNKNOWN).any(1).sum())
    test = min(labelled, notes.facts["split"].count("test") or round(test_share * labelled))
    masks = sum(bool(file.mask) for file in listing.files) * (photos - test) // photos
    return labelled - test, photos - labelled, test, masks
