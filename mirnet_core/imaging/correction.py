"""Haze removal and colour correction: estimate a few bounded numbers for a photo, record them, and apply them."""

import csv
import json
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Self, TypeAlias

import cv2
import numpy as np
from pydantic import Field

from mirnet_core.files import read_json, replacing, write_json
from mirnet_core.imaging.arrays import Box, Mask, Photo
from mirnet_core.imaging.camera_matching import NO_CURVE, Camera, CameraCurve, HomeCamera, Swatches, swatches_of
from mirnet_core.imaging.chart import ChartFit, find_chart
from mirnet_core.imaging.colour_reference import MOST_GAIN, ColourReference, Surroundings, survey
from mirnet_core.settings import Settings, Versioned

Values: TypeAlias = np.ndarray | float

AIRLIGHT = 0.88  # as an sRGB value

# Haze mixes linearly into sRGB values raised to a power.
HAZE_GAMMA = 1.0  # the values themselves, as in the dehazing literature
GLARE_GAMMA = 2.2  # linear light, as in a fogged lens: shadows are lifted far more than mid-tones

CORRECTOR_FILE = "corrector.json"

TABLE_FILE = "corrections.csv"
SWATCHES_FILE = "swatches.npy"  # of each photo, after its chart or its camera's curve


class CorrectSettings(Settings):
    """Colour correction: by a chart in the photo, or else by the tongue's surroundings against the typical photo's."""

    section: ClassVar[str] = "correct"

    dehaze: bool = Field(True, description="remove haze from the photos that have it")
    illuminant: bool = Field(True, description="remove colour casts")
    shading: bool = Field(True, description="even out light that falls from one side")
    chart: bool = Field(True, description="correct by a 24-patch colour chart, if nearly all training photos show one")
    cameras: bool = Field(True, description="bring each source, camera or site to the colours of the largest")

    @property
    def any_step(self) -> bool:
        """Whether each photo's own light is judged from its surroundings."""
        return self.dehaze or self.illuminant or self.shading


@dataclass(frozen=True)
class Correction:
    """All that is done to one photo: its camera's curve, then the numbers in their order. The defaults do nothing."""

    veil: float = 0.0  # the share of haze that is mixed into the sRGB values
    glare: float = 0.0  # the share of haze that is mixed into linear light
    red: float = 1.0  # factors on sRGB values
    green: float = 1.0
    blue: float = 1.0
    slope_x: float = 0.0  # the rise in log brightness across the whole photo, which is taken out
    slope_y: float = 0.0
    centre_x: float = 0.5  # where brightness is kept, as a share of the photo's width and height
    centre_y: float = 0.5
    camera: CameraCurve = NO_CURVE
    chart: ChartFit | None = None  # takes the place of all the others

    @property
    def of_camera(self) -> "Correction":
        """The chart or the camera's curve alone."""
        return Correction(camera=self.camera, chart=self.chart)

    @property
    def of_own_light(self) -> bool:
        """Whether the photo's surroundings showed haze, a cast or shading."""
        return self != self.of_camera


NUMBERS = [field.name for field in fields(Correction) if field.name not in ("camera", "chart")]
CAMERA_COLUMNS = [f"camera_{field.name}" for field in fields(CameraCurve)]
CHART_COLUMNS = [f"chart_{field.name}" for field in fields(ChartFit)]


class Corrector(Versioned):
    """Corrects photos as the classifier's training photos were.

    A chart does all. Without one, a photo is brought to the `home` camera by the curve of the camera that took it, and
    then, if its own light is bad, to that of the `reference`.
    """

    format: int = Field(3, ge=1, strict=True)  # 1 knew no charts, and 2 does not say whether it learned with them
    settings: CorrectSettings
    reference: ColourReference | None = None
    by_chart: bool = False
    home: HomeCamera | None = None
    cameras: dict[str, Camera] = {}  # by name. None is listed if no camera has a curve

    def save(self, folder: Path) -> None:
        write_json(folder / CORRECTOR_FILE, self.model_dump())

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.parse(read_json(folder / CORRECTOR_FILE), folder / CORRECTOR_FILE)

    def estimate(self, photo: Photo, mask: Mask, turns: int = 0) -> Correction:
        chart = find_chart(photo) if self.by_chart or self._may_have_learned_with_charts else None
        if chart and (self.by_chart or self._suits_reference(chart, photo, mask)):
            return Correction(chart=chart)
        curve = self.curve_for(swatches_of(photo, mask, turns) if len(self.cameras) > 1 else None)
        return self.judge(survey(curve.apply(photo), mask, turns) if self.reference else None, curve)

    def curve_for(self, swatches: Swatches | None) -> CameraCurve:
        """The curve of the camera that took a photo. If several may have, it is their curves' weighted mean."""
        cameras = list(self.cameras.values())
        if len(cameras) == 1:
            return cameras[0].curve
        if not cameras or self.home is None or swatches is None:
            return NO_CURVE
        chances = self.home.recognise(swatches, cameras)
        chances[chances < 0.1 * chances.max()] = 0  # so that a clear case gets exactly its camera's curve
        return CameraCurve.of(np.average([astuple(camera.curve) for camera in cameras], axis=0, weights=chances))

    def warnings(self, photo: Photo, correction: Correction) -> list[str]:
        """The code of a warning, if this photo's correction may be unlike that of the training photos."""
        if correction.chart:
            return []
        if self.by_chart:
            return ["no_chart"]
        return ["chart_ignored"] if self._may_have_learned_with_charts and find_chart(photo) else []

    @property
    def _may_have_learned_with_charts(self) -> bool:
        return self.format == 2 and self.settings.chart

    def _suits_reference(self, chart: ChartFit, photo: Photo, mask: Mask) -> bool:
        """False if the chart would take the photo away from the light that the classifier learned in.

        The reference was fitted on the training photos as their charts, if any, had corrected them.
        """
        as_taken, charted = survey(photo, mask), survey(chart.apply(photo), mask)
        if not (self.reference and as_taken and charted):
            return True
        cast_before, cast_after = (self.reference.read(around).sizes[1] for around in (as_taken, charted))
        return bool(cast_after <= max(cast_before, self.reference.tolerances[1]))

    def judge(self, around: Surroundings | None, curve: CameraCurve = NO_CURVE) -> Correction:
        """The correction that brings these surroundings, which are through the `curve`, to the reference's light."""
        if self.reference is None or around is None:
            return Correction(camera=curve)
        haze, log_gains, slope = self.reference.faults(around)
        numbers = [*(haze * self.settings.dehaze), *np.exp(log_gains * self.settings.illuminant)]
        if self.settings.shading and slope.any():
            numbers += around.shading(slope)
        # Rounded here, so that the recorded table gives exactly the pixels that prediction gives.
        rounded: list[Any] = [round(float(number), 4) + 0.0 for number in numbers]
        correction = Correction(*rounded)
        with_cast = replace(correction, red=1.0, green=1.0, blue=1.0)
        before, after = (self.apply(around.tongue, each) for each in (with_cast, correction))
        return replace(with_cast if self.reference.discolours(before, after) else correction, camera=curve)

    @staticmethod
    def apply(photo: Photo, correction: Correction, part: Box | None = None) -> Photo:
        """The corrected photo, or only that `part` of it."""
        height, width = photo.shape[:2]
        rows, columns = (part or Box(0, 0, height, width)).slices
        photo = photo[rows, columns]
        if correction == Correction():
            return photo
        if correction.chart:
            return correction.chart.apply(photo)
        levels = remove_haze(np.arange(256) / 255, correction.veil, HAZE_GAMMA)
        levels = remove_haze(levels, correction.glare, GLARE_GAMMA)
        table = to_bytes(np.outer(levels, (correction.red, correction.green, correction.blue)))
        corrected = cv2.LUT(correction.camera.apply(photo), table[None])
        if correction.slope_x or correction.slope_y:
            down = _ramp(height, correction.slope_y, correction.centre_y)[rows]
            across = _ramp(width, correction.slope_x, correction.centre_x)[columns]
            gains = np.outer(down, across.repeat(3)).reshape(photo.shape)
            corrected = cv2.multiply(corrected, gains, dtype=cv2.CV_8U)
        return corrected


def add_haze(scene: np.ndarray, share: Values, gamma: Values, airlight: Values = AIRLIGHT) -> np.ndarray:
    """The atmospheric scattering model, photo = (1 − share) · scene + share · airlight, on sRGB values ** `gamma`."""
    return ((1 - share) * scene**gamma + share * airlight**gamma) ** (1 / gamma)


def remove_haze(hazy: np.ndarray, share: Values, gamma: Values) -> np.ndarray:
    """The inverse of `add_haze`, for the usual airlight. Values run from 0 to 1."""
    return np.maximum((hazy**gamma - share * AIRLIGHT**gamma) / (1 - share), 0) ** (1 / gamma)


def save_corrections(folder: Path, names: Iterable[str], corrections: Iterable[Correction]) -> None:
    """Record what was done to each photo, as a CSV file."""
    with replacing(folder / TABLE_FILE) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["photo", *NUMBERS, *CAMERA_COLUMNS, *CHART_COLUMNS])
        for name, correction in zip(names, corrections, strict=True):
            numbers = [*(getattr(correction, number) for number in NUMBERS), *astuple(correction.camera)]
            chart = map(json.dumps, vars(correction.chart).values()) if correction.chart else [""] * len(CHART_COLUMNS)
            # A spreadsheet would run a name that starts like a formula.
            writer.writerow([f"'{name}" if name.startswith(tuple("=+-@\t\r")) else name, *numbers, *chart])


def load_corrections(folder: Path) -> list[Correction]:
    with (folder / TABLE_FILE).open(encoding="utf-8-sig", newline="") as file:
        return [_from_row(row) for row in csv.DictReader(file)]


def _from_row(row: dict[str, str]) -> Correction:
    if row.get(CHART_COLUMNS[0]):
        gamma, matrix, patches, delta_e = (json.loads(row[column]) for column in CHART_COLUMNS)
        return Correction(chart=ChartFit(gamma, tuple(matrix), patches, delta_e))
    camera = CameraCurve(*(float(row.get(column, 0)) for column in CAMERA_COLUMNS))
    return Correction(**{number: float(row[number]) for number in NUMBERS}, camera=camera, chart=None)


def to_bytes(encoded: np.ndarray) -> np.ndarray:
    """From sRGB values in 0..1 to 8 bits."""
    return np.rint(255 * np.clip(encoded, 0, 1)).astype(np.uint8)


def _ramp(length: int, slope: float, centre: float) -> np.ndarray:
    bound = np.log(MOST_GAIN)
    return np.exp(np.clip(slope * (centre - np.linspace(0, 1, length)), -bound, bound)).astype(np.float32)
