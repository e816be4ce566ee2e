"""Stage: make the segmenter."""

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.segmentation.drafts import Drafts
from mirnet_core.segmentation.examples import Examples, copy_segmenter
from mirnet_core.segmentation.manual import checked_manual_masks
from mirnet_core.segmentation.settings import SegmenterCard, SegmenterSettings
from mirnet_core.training.curves import Curve, write_curves
from stages.support import paths
from stages.support.paths import imported
from stages.support.resuming import checkpoints
from stages.support.running import read_params, run


def main() -> None:
    """Train on the fit photos' manual, given and drafted masks, unless the segmenter is borrowed or is `none`."""
    settings = SegmenterSettings(**read_params(SegmenterSettings).model_dump(exclude=set(SegmenterSettings.untracked)))
    out = paths.TRAINED_SEGMENTER
    curves: dict[str, Curve] = {}
    if settings.from_bundle:
        copy_segmenter(imported(settings.from_bundle, "segmenter.from_bundle"), out)
    elif settings.model == "none":
        SegmenterCard(settings=settings, thorough=True).save(out)
    else:
        weights = None
        if settings.model == "yolo" and settings.yolo_weights:
            weights = imported(settings.yolo_weights, "segmenter.yolo_weights")
        pack = PhotoPack(paths.FIT_PHOTOS)
        examples = Examples(pack, checked_manual_masks(pack), Drafts(paths.DRAFTS), settings)
        rows = examples.rows()

        from mirnet_core.segmentation.training import train_segmenter  # imports torch

        with checkpoints() as folder:
            curves[settings.model] = train_segmenter(examples.pairs(rows), len(rows), settings, out, weights, folder)
    write_curves(paths.CURVES / "segmenter.csv", curves)


if __name__ == "__main__":
    run(main)
