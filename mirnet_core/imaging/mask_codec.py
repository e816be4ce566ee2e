"""Masks as PNG bytes, the form in which the pipeline stores them."""

import cv2
import numpy as np

from mirnet_core.imaging.arrays import Mask


def encode_mask(mask: Mask) -> bytes:
    return cv2.imencode(".png", mask.astype(np.uint8) * 255, [cv2.IMWRITE_PNG_BILEVEL, 1])[1].tobytes()


def decode_mask(data: bytes) -> Mask:
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)) > 0
