"""From a photo to labels: `Predictor`, and the `Prediction` that it gives."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from itertools import islice
from os import PathLike, fsdecode
from pathlib import Path
from typing import Any, Literal, Protocol, Self, TypeAlias, overload

import numpy as np
from jaxtyping import Float
from PIL import Image

from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.earlier_familiarity import EarlierFamiliarity, appearance
from mirnet_core.evaluation.familiarity import RUN, Familiarity
from mirnet_core.evaluation.postprocess import PostProcessor
from mirnet_core.imaging.advice import Advice, advice_cells, advice_for
from mirnet_core.imaging.arrays import Crops, Mask, Photo
from mirnet_core.imaging.io import UnreadablePhoto, bounded, further_frames, read_image, read_photo
from mirnet_core.imaging.looks import Looks
from mirnet_core.inference.bundle import FAMILIARITY, SEGMENTER, Manifest
from mirnet_core.inference.exported import ExportedClassifiers
from mirnet_core.inference.occlusion import occlusion_maps
from mirnet_core.inference.preparation import Prepared, Preparer, refusal_warnings
from mirnet_core.segmentation.settings import TONGUE, SegmenterCard

DISCLAIMER = "For research only. This is not a diagnosis."

PhotoLike: TypeAlias = str | PathLike[str] | Image.Image | np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class Prediction:
    """What a model says about one photo. Unless `status` is "ok", there are no labels, probabilities or crop."""

    status: Literal["ok", "no_tongue", "unreadable"]
    photo: str | None = None  # the file's path as it was given; None for an array, or an image that has no file
    labels: dict[str, bool] = field(default_factory=dict)  # by id, `group.label`
    probabilities: dict[str, float] = field(default_factory=dict)
    uncertain: tuple[str, ...] = ()  # the groups whose labels should not be trusted
    warnings: tuple[str, ...] = ()  # of the photo's quality, that it is unfamiliar, or why it is unreadable
    chart_delta_e: float | None = None  # the colour error that is left, if a chart in the photo corrected it
    mask: Mask | None = field(default=None, repr=False)  # over the upright photo, shrunk to the bundle's working size
    crop: Photo | None = field(default=None, repr=False)  # the corrected tongue, as the classifier saw it
    evidence: dict[str, np.ndarray] = field(default_factory=dict, repr=False)  # occlusion maps over the crop, by id
    # Of the model: all its labels, what it outlines, and what must be said wherever its answers are shown.
    label_ids: Sequence[str] = field(default=(), repr=False)
    target: str | None = field(default=TONGUE, repr=False)
    note: str = field(default=DISCLAIMER, repr=False)

    @property
    def advice(self) -> tuple[Advice, ...]:
        """The `cause`, `problem` and `remedy` of each warning, and of a photo in which no tongue was found."""
        return advice_for(self.status, self.warnings, self.target)

    def as_row(self) -> dict[str, str | int | float | None]:
        """A flat row for pandas, with the columns that `mirnet predict` writes. A refused photo's labels are None."""
        row: dict[str, str | int | float | None] = {"photo": self.photo, "status": self.status}
        for label in self.label_ids or self.labels:
            row[label] = int(self.labels[label]) if self.labels else None
            row[f"{label}.p"] = self.probabilities.get(label)
        row |= {"uncertain": "; ".join(self.uncertain), "warnings": "; ".join(self.warnings)}
        return row | advice_cells(self.status, self.warnings, self.target) | {"note": self.full_note}

    @property
    def full_note(self) -> str:
        if self.chart_delta_e is None:
            return self.note
        return f"{self.note} Corrected by the colour chart in the photo, to ΔE {self.chart_delta_e:.2f}."


class Predictor:
    """A bundle, ready to predict. For research, not diagnosis.

    A photo is a path, a PIL image, or an RGB array of bytes shaped (height, width, 3).
    """

    def __init__(self, folder: Path) -> None:
        self._manifest = Manifest.load(folder)
        self._manifest.require_classifier(folder)
        self._familiarity = load_familiarity(folder)
        with nullcontext() if self._manifest.exported else _loading_quickly():
            self._preparer = Preparer(folder, self._manifest.crop)
            self._classifiers = load_classifiers(folder, self._manifest)
        self._target = SegmenterCard.load(folder / SEGMENTER).settings.target

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Open a bundle's folder, or an export's. Raises MirnetError if it is damaged or of a newer format."""
        return cls(Path(path).expanduser())

    @property
    def labels(self) -> tuple[str, ...]:
        """The id of every label."""
        return self._manifest.label_schema.ids

    @property
    def groups(self) -> tuple[str, ...]:
        """The key of every group of labels."""
        return tuple(self._manifest.label_schema.groups)

    @property
    def target(self) -> str | None:
        """What the model outlines in a photo, such as "tongue". None if it takes photos whole."""
        return self._target

    @property
    def synthetic(self) -> bool:
        """Whether the model learned from the drawn demo set, and so knows nothing of real tongues."""
        return self._manifest.synthetic

    @overload
    def predict(self, photo: PhotoLike, *, explain: bool = False) -> Prediction: ...

    @overload
    def predict(self, photo: list[Any] | tuple[Any, ...], *, explain: bool = False) -> list[Prediction]: ...

    def predict(self, photo: Any, *, explain: bool = False) -> Prediction | list[Prediction]:
        """One photo gives a prediction, and a list of photos a list. With `explain`, each has occlusion maps."""
        if isinstance(photo, list | tuple) or (isinstance(photo, np.ndarray) and photo.ndim == 4):
            return list(self.predict_many(photo, explain=explain))
        return next(self.predict_many([photo], explain=explain))

    def predict_many(self, photos: Iterable[PhotoLike], *, explain: bool = False) -> Iterator[Prediction]:
        """Yield a prediction per photo, in order, holding only a few photos in memory.

        Their labels do not depend on each other. A change of light is noticed sooner in many photos than in one.
        """
        if isinstance(photos, str | PathLike | Image.Image):
            raise MirnetError("predict_many takes several photos. For one, call predict.")
        photos, before = iter(photos), None
        of_model: dict[str, Any] = {"label_ids": self.labels, "target": self.target, "note": note_for(self.synthetic)}
        while batch := [(given, self._take(given)) for given in islice(photos, RUN)]:
            items = list(self._preparer.map(self._prepare, [source for _, source in batch]))
            found = [item for item in items if isinstance(item, Prepared)]
            answers = self._classify(found, before, explain)
            before = np.stack([item.looks for item in found]) if found else before
            for (given, source), item in zip(batch, items, strict=True):
                result = next(answers) if isinstance(item, Prepared) else item
                frames = [further_frames(source)] if isinstance(source, Path) else []
                warnings = (*result.warnings, *filter(None, frames))
                yield replace(result, photo=_path_of(given), warnings=warnings, **of_model)

    def _take(self, photo: PhotoLike) -> Path | Photo | Prediction:
        """A file is left for a worker to read. A PIL image is read at once, since its owner may close it."""
        if isinstance(photo, str | PathLike):
            return Path(photo)
        if isinstance(photo, Image.Image):
            try:
                return read_image(photo, self._manifest.max_side)
            except UnreadablePhoto as error:
                return _unreadable(error)
        if isinstance(photo, np.ndarray) and photo.dtype == np.uint8 and photo.shape[2:] == (3,) and photo.size:
            return bounded(np.array(photo, order="C"), self._manifest.max_side)  # a camera may reuse its buffer
        found = f"a {photo.dtype} array shaped {photo.shape}" if isinstance(photo, np.ndarray) else type(photo).__name__
        raise MirnetError(f"Expected a path, a PIL image, or a uint8 RGB array shaped (height, width, 3), not {found}.")

    def _prepare(self, source: Path | Photo | Prediction) -> Prepared | Prediction:
        """The tongue, or the refusal of a photo that has none."""
        if isinstance(source, Prediction):
            return source
        try:
            photo = read_photo(source, self._manifest.max_side) if isinstance(source, Path) else source
        except UnreadablePhoto as error:
            return _unreadable(error)
        item = self._preparer.one(photo)
        if not item.found:
            return Prediction(status="no_tongue", mask=item.mask, warnings=refusal_warnings(photo, item.refusal))
        if isinstance(self._familiarity, EarlierFamiliarity):
            return replace(item, looks=appearance(photo, item.mask, item.crop))
        return item

    def _classify(self, items: Sequence[Prepared], before: Looks | None, explain: bool) -> Iterator[Prediction]:
        schema, postprocessor = self._manifest.label_schema, self._classifiers.postprocessor
        probabilities, features = self._classifiers.predict(np.stack([item.crop for item in items]))
        verdicts = self._familiarity.judge(np.stack([item.looks for item in items]), features, before)
        decisions = postprocessor.decide(probabilities, schema)
        uncertain = postprocessor.uncertain(probabilities, schema)
        for row, (item, verdict) in enumerate(zip(items, verdicts, strict=True)):
            doubts = zip(schema.groups, uncertain[row], strict=True)
            yield Prediction(
                status="ok",
                labels=dict(zip(self.labels, decisions[row].tolist(), strict=True)),
                probabilities=dict(zip(self.labels, probabilities[row].tolist(), strict=True)),
                uncertain=tuple(group for group, in_doubt in doubts if in_doubt or verdict.marks(group)),
                warnings=verdict.warnings(item.warnings),
                mask=item.mask,
                crop=item.crop,
                chart_delta_e=item.correction.chart.delta_e if item.correction.chart else None,
                evidence=self._occlusion_maps(item.crop) if explain else {},
            )

    def _occlusion_maps(self, crop: Photo) -> dict[str, np.ndarray]:
        maps = occlusion_maps(lambda crops: self._classifiers.predict(crops)[0], crop)
        return dict(zip(self.labels, maps, strict=True))


class Classifiers(Protocol):
    """What prediction asks of a model's classifiers, whether torch or onnxruntime runs them."""

    postprocessor: PostProcessor

    def predict(self, crops: Crops) -> tuple[Float[np.ndarray, "photo label"], Float[np.ndarray, "photo width"]]:
        """Probabilities, calibrated and averaged over the runs, and the first run's summary tokens."""


def note_for(synthetic: bool) -> str:
    return DISCLAIMER + (" The model was trained on synthetic drawings." if synthetic else "")


def _unreadable(error: UnreadablePhoto) -> Prediction:
    return Prediction(status="unreadable", warnings=(error.reason,))


def _path_of(photo: PhotoLike) -> str | None:
    path = photo if isinstance(photo, str | PathLike) else getattr(photo, "filename", "")
    return fsdecode(path) or None


def _loading_quickly() -> AbstractContextManager[Any]:
    from mirnet_core.networks.quick_start import NoRandomStart, import_timm  # imports torch

    import_timm()
    return NoRandomStart()


def load_familiarity(folder: Path) -> Familiarity | EarlierFamiliarity:
    """What a bundle knows of its training photos, in the format in which it was stored."""
    return EarlierFamiliarity.load(folder / FAMILIARITY) or Familiarity.load(folder / FAMILIARITY)


def load_classifiers(folder: Path, manifest: Manifest) -> Classifiers:
    if manifest.exported:
        return ExportedClassifiers(folder)
    from mirnet_core.inference.models import Models  # imports torch

    return Models(folder, manifest.runs)
