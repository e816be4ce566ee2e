"""From a photo to labels."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np
from PIL import Image, ImageOps

from mirnet_core.errors import MirnetError
from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.quality import quality_warnings
from mirnet_core.imaging.reading import UnreadablePhoto, bounded, read_photo
from mirnet_core.imaging.srgb import to_srgb
from mirnet_core.inference.bundle import Manifest
from mirnet_core.inference.models import Models
from mirnet_core.inference.prediction import Prediction
from mirnet_core.inference.preparation import BATCH, Preparer
from mirnet_core.networks.run_model import predict_outcome

PhotoLike: TypeAlias = str | PathLike[str] | Image.Image | np.ndarray


class Predictor:
    """A bundle, ready to predict. For research, not diagnosis.

    A photo is a path, a PIL image, or an RGB array of bytes shaped (height, width, 3).
    """

    def __init__(self, folder: Path) -> None:
        self._manifest = Manifest.load(folder)
        self._prepare = Preparer(folder, self._manifest.crop)
        self._models = Models(folder)
        self._runs = [self._models.run(name) for name in self._manifest.runs]

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Open a bundle's folder. Raises MirnetError if it is damaged or of a newer format."""
        return cls(Path(path).expanduser())

    @property
    def labels(self) -> tuple[str, ...]:
        """The id of every label."""
        return self._manifest.label_schema.ids

    @property
    def synthetic(self) -> bool:
        """Whether the model learned from the drawn demo set, and so knows nothing of real tongues."""
        return self._manifest.synthetic

    def predict(self, photo: PhotoLike) -> Prediction:
        return next(self.predict_many([photo]))

    def predict_many(self, photos: Iterable[PhotoLike]) -> Iterator[Prediction]:
        """Yield a prediction per photo, in order, holding only a few photos in memory."""
        if isinstance(photos, str | PathLike | Image.Image):
            raise MirnetError("predict_many takes several photos. For one, call predict.")
        photos = iter(photos)
        while batch := [self._read(photo) for photo in islice(photos, BATCH)]:
            readable = [photo for photo in batch if isinstance(photo, np.ndarray)]
            results = self._predict(readable)
            yield from (next(results) if isinstance(photo, np.ndarray) else photo for photo in batch)

    def _read(self, photo: PhotoLike) -> Photo | Prediction:
        max_side = self._manifest.max_side
        if isinstance(photo, str | PathLike):
            try:
                return read_photo(Path(photo), max_side)
            except UnreadablePhoto as error:
                return Prediction(status="unreadable", warnings=(error.reason,))
        if isinstance(photo, Image.Image):
            return bounded(to_srgb(ImageOps.exif_transpose(photo)), max_side)
        if isinstance(photo, np.ndarray) and photo.dtype == np.uint8 and photo.shape[2:] == (3,) and photo.size:
            return bounded(np.ascontiguousarray(photo), max_side)
        found = f"a {photo.dtype} array shaped {photo.shape}" if isinstance(photo, np.ndarray) else type(photo).__name__
        raise MirnetError(f"Expected a path, a PIL image, or a uint8 RGB array shaped (height, width, 3), not {found}.")

    def _predict(self, photos: Sequence[Photo]) -> Iterator[Prediction]:
        prepared = self._prepare(photos)
        data = self._models.inputs(np.stack([item.crop for item in prepared]))
        found = np.array([item.found for item in prepared])
        outcome = predict_outcome(self._runs, self._manifest.label_schema, data, np.arange(len(photos)), found)
        for row, item in enumerate(prepared):
            if not item.found:
                yield Prediction(status="no_tongue", mask=item.mask)
                continue
            yield Prediction(
                status="ok",
                labels=dict(zip(self.labels, outcome.decisions[row].tolist(), strict=True)),
                probabilities=dict(zip(self.labels, outcome.probabilities[row].tolist(), strict=True)),
                warnings=tuple(quality_warnings(photos[row], item.mask)),
                mask=item.mask,
                crop=item.crop,
            )
