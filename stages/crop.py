"""Apply each photo's recorded correction, and pack the tongues into one array."""

import numpy as np
from numpy.lib.format import open_memmap

from mirnet_core.datasets.pack import MaskPack, PhotoPack
from mirnet_core.files import write_json
from mirnet_core.imaging.colour_statistics import colour_statistics
from mirnet_core.imaging.correction import Corrector
from mirnet_core.imaging.correction_table import load_corrections
from mirnet_core.imaging.crop import mask_crop
from mirnet_core.imaging.crop_settings import CropSettings
from mirnet_core.imaging.threads import map_rows
from stages import paths
from stages.running import read_params, run


def main() -> None:
    settings = read_params(CropSettings)
    photos, masks = PhotoPack(paths.FIT_PHOTOS), MaskPack(paths.MASKS)
    corrections = load_corrections(paths.CORRECTIONS)
    crops = open_memmap(paths.CROPS, "w+", np.uint8, (len(photos), settings.size, settings.size, 3))

    def store_crop(row: int) -> bool:
        mask = masks[row]
        crops[row] = mask_crop(Corrector.apply(photos.photo(row), corrections[row]), mask, settings)
        return bool(mask.any())

    np.save(paths.USABLE, np.array(map_rows(store_crop, len(photos), "crop"), dtype=bool))
    crops.flush()
    np.save(paths.COLOUR_STATISTICS, colour_statistics(crops))
    write_json(paths.CROP_SETTINGS, settings.model_dump())


if __name__ == "__main__":
    run(main)
