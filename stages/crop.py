"""Stage: apply each photo's recorded correction, and pack the tongues into one array."""

from pathlib import Path

import numpy as np

from mirnet_core.datasets.pack import MaskPack, PhotoPack
from mirnet_core.files import mapped_array, write_json
from mirnet_core.imaging.colour_statistics import colour_statistics
from mirnet_core.imaging.correction import Corrector, load_corrections
from mirnet_core.imaging.crop import CropSettings, mask_crop
from mirnet_core.progress import map_threaded
from mirnet_core.segmentation.turns import load_turns
from stages.support import paths
from stages.support.running import read_params, run


def main() -> None:
    write_crops(read_params(CropSettings), paths.CROPS.parent)


def write_crops(settings: CropSettings, folder: Path) -> None:
    photos, masks = PhotoPack(paths.FIT_PHOTOS), MaskPack(paths.MASKS)
    corrections, turns = load_corrections(paths.CORRECTIONS), load_turns(paths.MASKS)
    crops = mapped_array(folder / paths.CROPS.name, (len(photos), settings.size, settings.size, 3))

    def store_crop(row: int) -> tuple[bool, np.ndarray]:
        mask = masks[row]
        crops[row] = mask_crop(Corrector.apply(photos.photo(row), corrections[row]), mask, settings, turns[row])
        return bool(mask.any()), colour_statistics(crops[row : row + 1])[0]

    usable, colours = zip(*map_threaded(store_crop, len(photos), "crop"), strict=True)
    np.save(folder / paths.USABLE.name, np.array(usable))
    crops.flush()
    np.save(folder / paths.COLOUR_STATISTICS.name, np.stack(colours))
    write_json(folder / paths.CROP_SETTINGS.name, settings.model_dump())


if __name__ == "__main__":
    run(main)
