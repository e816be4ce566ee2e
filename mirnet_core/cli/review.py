"""`mirnet review`."""

import os
from functools import partial

from mirnet_core.cli.model_commands import Port
from mirnet_core.errors import MirnetError


def review(port: Port = 7861) -> None:
    """Correct a study's masks in the browser, the least certain first."""
    from mirnet_core.segmentation.manual import tie_manual_masks
    from mirnet_core.segmentation.settings import AutomaskSettings, SegmenterSettings
    from mirnet_core.study.study import Study
    from mirnet_core.web.local import wait_for_ctrl_c
    from mirnet_core.web.outliner import find_sam, load_sam
    from mirnet_core.web.review import Review

    study = Study.find()
    params = study.params.read()
    target = SegmenterSettings.parse(params["segmenter"], "params.yaml", "segmenter").target
    if target is None:
        raise MirnetError("This study uses whole photos, so it has no masks to review.")
    sam, notice = find_sam(study.root, AutomaskSettings.parse(params["automask"], "params.yaml", "automask").sam)
    tie_manual_masks(study.root)
    session = Review(study.root, partial(load_sam, sam))
    with session.serving(target, port):
        print(notice)
        wait_for_ctrl_c(port)
    photos = session.photos()
    corrected, unsaved = (sum(photo[state] for photo in photos) for state in ("corrected", "unsaved"))
    with session.lock:
        if corrected or session.answers.changed:  # also those of a review that was killed
            study.keep_manual_masks()
            print(f"\nMasks saved in data/manual_masks/: {corrected}. Run `dvc repro` to use them.", flush=True)
        if unsaved:
            print(f'Photos with clicks that you have not accepted: {unsaved}. They wait under "Not saved".', flush=True)
        # Python's own exit would wait for a download, and abort if torch is at work in another thread.
        os._exit(0)
