"""A backbone's output for every crop, computed once."""

import numpy as np
from jaxtyping import Float

from mirnet_core.imaging.arrays import Crops
from mirnet_core.networks.backbone import Backbone
from mirnet_core.networks.batches import PackedData
from mirnet_core.networks.pixels import to_unit
from mirnet_core.networks.running import map_rows, on_device


def extract_features(
    backbone: Backbone, crops: Crops, dtype: type = np.float16
) -> Float[np.ndarray, "photo token width"]:
    on_device(backbone)
    data, rows = PackedData(pixels=crops), np.arange(len(crops))
    return map_rows(lambda batch: backbone(to_unit(batch["pixels"])), data, rows, "features", dtype)
