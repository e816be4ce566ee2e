"""Stage: draft masks for a sample of the fit photos that have none."""

from collections import Counter

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.segmentation.drafting import draft_rows, varied_rows, write_summary
from mirnet_core.segmentation.drafts import Drafts, write_drafts
from mirnet_core.segmentation.settings import AutomaskSettings
from stages.support import paths
from stages.support.paths import imported_model
from stages.support.resuming import checkpoints
from stages.support.running import read_params, run


def main() -> None:
    """Switched off, or with a mask for every photo, it downloads nothing and writes an empty set of drafts."""
    settings = read_params(AutomaskSettings)
    pack = PhotoPack(paths.FIT_PHOTOS)
    rows = varied_rows(pack, settings.photos, settings.seed) if settings.enabled else []
    if not rows:
        write_drafts(paths.DRAFTS, rows, paths.DRAFTS.parent)
    else:
        from mirnet_core.segmentation.automask import AutoSegmenter  # imports torch

        models = {"detector": imported_model(settings.detector), "sam": imported_model(settings.sam)}
        with checkpoints() as scratch:
            draft_rows(pack, rows, AutoSegmenter.load(settings.model_copy(update=models)).draft, scratch)
            write_drafts(paths.DRAFTS, rows, scratch)
    drafts = Drafts(paths.DRAFTS)
    write_summary(paths.DRAFT_REVIEW, pack, drafts)
    if rows:
        faults = Counter(verdict.fault for verdict in drafts.verdicts if verdict.fault)
        rejected = "".join(f" Rejected {count}: {fault}." for fault, count in faults.most_common())
        print(f"Kept {len(drafts.kept)} of {len(rows)} model-made masks.{rejected} See {paths.DRAFT_REVIEW}/.")


if __name__ == "__main__":
    run(main)
