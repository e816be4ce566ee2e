"""The segmenter `none`, for photos that are already cut out."""

import cv2
import numpy as np

from mirnet_core.imaging.arrays import Photo
from mirnet_core.segmentation.interface import Segmentation, Segmenter
from mirnet_core.segmentation.windows import largest_region

TOLERANCE = 24  # grey levels; JPEG leaves ripples this high in a flat background


class CutOutSegmenter(Segmenter):
    """Takes all but a plain background that fills the corners. Only a blank frame is refused."""

    def segment_one(self, photo: Photo) -> Segmentation:
        corners = photo[[0, 0, -1, -1], [0, -1, 0, -1]]
        background = np.median(corners, axis=0)
        plain = (np.abs(corners - background).max(axis=1) <= TOLERANCE).sum() >= 3
        if plain:
            mask = largest_region(cv2.inRange(photo, background - TOLERANCE, background + TOLERANCE) == 0)
        else:
            mask = np.ones(photo.shape[:2], bool)
        return Segmentation(mask, float(mask.any()))
