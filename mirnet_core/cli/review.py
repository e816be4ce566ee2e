"""`mirnet review`."""

import os

from mirnet_core.cli.model_commands import Port


def review(port: Port = 7861) -> None:
    """Correct a study's masks in the browser, the least certain first."""
    from mirnet_core.segmentation.manual import tie_manual_masks
    from mirnet_core.segmentation.settings import AutomaskSettings
    from mirnet_core.study.study import Study
    from mirnet_core.web.local import wait_for_ctrl_c
    from mirnet_core.web.review import find_sam, open_review, serving

    study = Study.find()
    settings = AutomaskSettings.parse(study.params.read()["automask"], "params.yaml", "automask")
    sam, notice = find_sam(study.root, settings.sam)
    tie_manual_masks(study.root)
    session = open_review(study.root, sam)
    with serving(session, port):
        print(notice)
        wait_for_ctrl_c(port)
    with session.saving:
        if session.saved:
            study.keep_manual_masks()
        advice = " Run `dvc repro` to use them." if session.saved else ""
        print(f"\nMasks saved in data/manual_masks/: {len(session.saved)}.{advice}", flush=True)
        # Python's own exit would wait for a download, and abort if torch is at work in another thread.
        os._exit(0)
