"""From a photo and its mask to the crop that the networks see."""

from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.correction import Corrector
from mirnet_core.imaging.crop import mask_crop
from mirnet_core.imaging.crop_settings import CropSettings


def corrected_crop(photo: Photo, mask: Mask, corrector: Corrector, settings: CropSettings) -> Photo:
    """Exactly the pixels that the `correct` and `crop` stages give."""
    return mask_crop(corrector.apply(photo, corrector.estimate(photo, mask)), mask, settings)
