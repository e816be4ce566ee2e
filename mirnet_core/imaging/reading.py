"""The one reader of photos, shared by ingest and prediction."""

from io import BytesIO

import numpy as np
from PIL import Image, ImageOps

from mirnet_core.imaging.arrays import Photo


def decode_photo(data: bytes) -> Photo:
    return np.asarray(ImageOps.exif_transpose(Image.open(BytesIO(data))).convert("RGB"))
