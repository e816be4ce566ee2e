"""Apply each photo's recorded correction, and pack the tongues into one array."""

import numpy as np

from mirnet_core.datasets.pack import MaskPack, PhotoPack
from mirnet_core.files import mapped_array, write_json
from mirnet_core.imaging.colour_statistics import colour_statistics
from mirnet_core.imaging.correction import Corrector, load_corrections
from mirnet_core.imaging.crop import CropSettings, mask_crop
from mirnet_core.progress import map_threaded
from stages.support import paths
from stages.support.running import read_params, run


def main() -> None:
    settings = read_params(CropSettings)
    photos, masks = PhotoPack(paths.FIT_PHOTOS), MaskPack(paths.MASKS)
    corrections = load_corrections(paths.CORRECTIONS)
    crops = mapped_array(paths.CROPS, (len(photos), settings.size, settings.size, 3))

    def store_crop(row: int) -> bool:
        mask = masks[row]
        crops[row] = mask_crop(Corrector.apply(photos.photo(row), corrections[row]), mask, settings)
        return bool(mask.any())

    np.save(paths.USABLE, np.fromiter(map_threaded(store_crop, len(photos), "crop"), bool))
    crops.flush()
    np.save(paths.COLOUR_STATISTICS, colour_statistics(crops))
    write_json(paths.CROP_SETTINGS, settings.model_dump())


if __name__ == "__main__":
    run(main)
