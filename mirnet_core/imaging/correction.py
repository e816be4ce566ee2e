"""Haze removal and colour correction: estimate a few bounded numbers for a photo, then apply them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import cv2
import numpy as np

from mirnet_core.files import read_json, write_json
from mirnet_core.imaging.arrays import Mask, Photo
from mirnet_core.imaging.colour_reference import MOST_GAIN, ColourReference
from mirnet_core.imaging.correct_settings import CorrectSettings
from mirnet_core.imaging.light import to_bytes
from mirnet_core.imaging.surroundings import Surroundings, survey
from mirnet_core.imaging.veil import GLARE_GAMMA, VEIL_GAMMA, remove_haze
from mirnet_core.settings import Strict

FILE_NAME = "corrector.json"


@dataclass(frozen=True)
class Correction:
    """All that is done to one photo, in this order. The defaults change nothing."""

    veil: float = 0.0  # the share of haze that is mixed into the sRGB values
    glare: float = 0.0  # the share of haze that is mixed into linear light
    red: float = 1.0  # factors on sRGB values
    green: float = 1.0
    blue: float = 1.0
    slope_x: float = 0.0  # the rise in log brightness across the whole photo, which is taken out
    slope_y: float = 0.0
    centre_x: float = 0.5  # where brightness is kept, as a share of the photo's width and height
    centre_y: float = 0.5


class Corrector(Strict):
    """Brings a photo's light to that of the study's typical photo. With no reference, it changes nothing."""

    format: Literal[1] = 1
    settings: CorrectSettings
    reference: ColourReference | None = None

    def save(self, folder: Path) -> None:
        write_json(folder / FILE_NAME, self.model_dump())

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.parse(read_json(folder / FILE_NAME), folder / FILE_NAME)

    def estimate(self, photo: Photo, mask: Mask) -> Correction:
        return self.judge(survey(photo, mask) if self.reference else None)

    def judge(self, around: Surroundings | None) -> Correction:
        if self.reference is None or around is None:
            return Correction()
        haze, log_gains, slope = self.reference.faults(around)
        numbers = [*(haze * self.settings.dehaze), *np.exp(log_gains * self.settings.illuminant)]
        if self.settings.shading and slope.any():
            numbers += [*(2 * slope / around.extent), *around.centre]
        # Rounded here, so that the recorded table gives exactly the pixels that prediction gives.
        return Correction(*(round(float(number), 4) + 0.0 for number in numbers))

    @staticmethod
    def apply(photo: Photo, correction: Correction) -> Photo:
        if correction == Correction():
            return photo
        levels = remove_haze(np.arange(256) / 255, correction.veil, VEIL_GAMMA)
        levels = remove_haze(levels, correction.glare, GLARE_GAMMA)
        table = to_bytes(np.outer(levels, (correction.red, correction.green, correction.blue)))
        corrected = cv2.LUT(photo, table[None])
        if correction.slope_x or correction.slope_y:
            down = _ramp(photo.shape[0], correction.slope_y, correction.centre_y)
            across = _ramp(photo.shape[1], correction.slope_x, correction.centre_x)
            gains = np.outer(down, across.repeat(3)).reshape(photo.shape)
            corrected = cv2.multiply(corrected, gains, dtype=cv2.CV_8U)
        return corrected


def _ramp(length: int, slope: float, centre: float) -> np.ndarray:
    bound = np.log(MOST_GAIN)
    return np.exp(np.clip(slope * (centre - np.linspace(0, 1, length)), -bound, bound)).astype(np.float32)
