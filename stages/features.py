"""Compute a frozen backbone's features once, for every fold, seed, loss and specialist."""

import numpy as np

from mirnet_core.files import write_json
from mirnet_core.networks.backbone_settings import BackboneSettings
from stages.support import paths
from stages.support.running import read_params, run


def main() -> None:
    settings = read_params(BackboneSettings)
    if settings.frozen:
        cache_features(settings)
        return
    for folder in (paths.FEATURES.parent, paths.FROZEN_BACKBONE):
        write_json(folder / "off.json", {"frozen": False})


def cache_features(settings: BackboneSettings) -> None:
    import torch  # imported only if the stage is on

    from mirnet_core.networks.backbones import extract_features, starting_backbone
    from mirnet_core.networks.devices import autocast

    torch.manual_seed(0)  # for a backbone with random weights
    crops = np.load(paths.CROPS, mmap_mode="r")
    backbone = starting_backbone(settings, crops.shape[1], paths.ENCODER)
    with autocast():
        np.save(paths.FEATURES, extract_features(backbone, crops))
    backbone.save(paths.FROZEN_BACKBONE)


if __name__ == "__main__":
    run(main)
