"""Whether a photo is like those that a model was trained on, and which groups of labels suffer if it is not.

A photo has a score for each cause of trouble: light, framing, distance and sharpness. A score beyond nearly all of
the validation photos' raises that cause's alarm, and marks each group whose own limit it passes too. Those limits are
measured, by giving validation photos each fault. The backbone's features catch what has no known cause.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from jaxtyping import Bool, Float
from pydantic import Field

from mirnet_core.evaluation.gaussians import Gaussian, conformal_limit
from mirnet_core.files import read_json, write_json
from mirnet_core.imaging.advice import Cause
from mirnet_core.imaging.faults import PIXELS_ACROSS
from mirnet_core.imaging.looks import LEVELS, SCORED, Looks
from mirnet_core.imaging.quality import MOST_AT_EDGE
from mirnet_core.settings import Settings, Strict, Versioned

Features: TypeAlias = Float[np.ndarray, "_photo width"]  # the first run's summary token of each crop
Scores: TypeAlias = Float[np.ndarray, " _photo"]  # higher is worse

WARNING = "unfamiliar"
WARNINGS = {
    "light": ("other_light", WARNING),
    "framing": ("cut_off",),
    "distance": ("too_small",),
    "sharpness": ("blurred",),
    "unknown": (WARNING,),
}
FILE_NAME = "familiarity.json"
NEGLIGIBLE_LEVEL = 1.5 / 255
# A photo hardly shows how far its light is off, or how much lies beyond its frame. So a group that these harm on
# average is marked whenever they are noticed.
OF_UNSEEN_SIZE = ("light", "framing")
CHANCE = 0.5  # a count of wrong answers that is this near to the expected one is put down to luck

# A mild change of light looks like a darker or paler person in one photo, but not in many.
RUN = 16  # photos, which are judged together with as many before them
FEWEST_IN_A_RUN = 12
DOUBTFUL_SHARE = 0.2  # of the validation photos. In other light, most photos are as unusual as these


class FamiliaritySettings(Settings):
    """The warnings for photos unlike the training photos, which mark the groups that their cause can harm."""

    section = "familiarity"

    false_alarms: float = Field(0.02, ge=0, le=0.5, description="share of validation photos warned of; 0 warns of none")


@dataclass(frozen=True)
class Verdict:
    """What is wrong with one photo: each cause, with the groups that it harms. An unknown cause harms all."""

    harms: dict[Cause, tuple[str, ...]] = field(default_factory=dict)

    def marks(self, group: str) -> bool:
        return bool(self.causes(group))

    def causes(self, group: str) -> list[Cause]:
        return [cause for cause, groups in self.harms.items() if group in groups or cause == "unknown"]

    def warnings(self, earlier: Sequence[str] = ()) -> tuple[str, ...]:
        """The codes of its warnings, after those that the photo has already."""
        return tuple(dict.fromkeys([*earlier, *(code for cause in self.harms for code in WARNINGS[cause])]))


class FaultyPhotos(NamedTuple):
    """Validation photos with one simulated fault.

    `extra_errors` is how much likelier each group's answer is to be wrong than the model says. It is NaN where the
    answer is marked uncertain anyway.
    """

    looks: Looks
    features: Features
    extra_errors: Mapping[str, Scores]


class Harm(Strict):
    """What one cause does to one group."""

    extra_errors: float | None  # their mean over the trial, if it had any sure answer
    limit: float | None  # the cause's score up to which the group holds, if there is any


class Familiarity(Versioned):
    """What a bundle knows of its training photos. With no Gaussians, it finds every photo familiar."""

    format: int = Field(2, ge=1, strict=True)  # earlier_familiarity.py reads format 1
    gaussians: dict[str, Gaussian] = {}  # of "light" and "features"
    alarms: dict[str, float] = {}  # by cause, and for "features"
    harms: dict[Cause, dict[str, Harm]] = {}  # by cause and group
    explained: dict[Cause, float] = {}  # the highest score of the features in each cause's trial
    usual_light: tuple[float, float] = (0, 0)  # the validation photos' median score, and where doubt begins
    false_alarms: float = 0.0

    @classmethod
    def fit(
        cls,
        training: tuple[Looks, Features],
        validation: tuple[Looks, Features],
        trials: Mapping[Cause, FaultyPhotos],
        false_alarms: float,
        error_rate: float,
    ) -> Self:
        """Learn the training photos' looks, set the alarms on the validation photos, and measure each fault's harm.

        A fault harms a group where it adds more than `error_rate` to the share of wrong answers.
        """
        looks, features = training
        negligible = float(features.std(0).mean()) / 10 + 1e-6
        model = cls(gaussians={"light": _light_gaussian(looks), "features": Gaussian.fit(features, negligible)})
        usual = model.scores(*validation)
        # Light and features share the warning `unfamiliar`, and so its false alarms.
        alarms = {name: conformal_limit(scores, false_alarms / 2) for name, scores in usual.items()}
        alarms["framing"] = max(MOST_AT_EDGE, float(np.quantile(usual["framing"], 0.9)))
        alarms["distance"] = max(-max(PIXELS_ACROSS), alarms["distance"])
        harms, explained = {}, {}
        for cause, trial in trials.items():
            scores = model.scores(trial.looks, trial.features)
            explained[cause] = float(scores["features"].max())
            harms[cause] = {
                group: _harm(cause, scores[cause], errors, error_rate) for group, errors in trial.extra_errors.items()
            }
        return cls(
            gaussians=model.gaussians,
            alarms=alarms,
            harms=harms,
            explained=explained,
            usual_light=_usual(usual["light"]),
            false_alarms=false_alarms,
        )

    def adapted(self, looks: Looks, features: Features, colour_mended: bool) -> Self:
        """A copy that is centred on another camera's photos. Unless `colour_mended`, each is in other light."""
        gaussians, alarms, scores = {}, dict(self.alarms), {}
        for name, rows in (("light", looks[:, LEVELS]), ("features", features)):
            gaussians[name], scores[name] = self.gaussians[name].moved_to(rows)
            alarms[name] = max(alarms[name], conformal_limit(scores[name], self.false_alarms / 2))
        if not colour_mended:
            gaussians["light"], alarms["light"] = self.gaussians["light"], -1.0
        usual_light = tuple(map(max, self.usual_light, _usual(scores["light"])))
        return self.model_copy(update={"gaussians": gaussians, "alarms": alarms, "usual_light": usual_light})

    def scores(self, looks: Looks, features: Features | None = None) -> dict[str, Scores]:
        """Each photo's score for each cause, and for its features if they are given."""
        scores = {cause: looks[:, column] for column, cause in enumerate(SCORED)}
        scores["light"] = self.gaussians["light"].distance(looks[:, LEVELS])
        return scores if features is None else scores | {"features": self.gaussians["features"].distance(features)}

    def judge(self, looks: Looks, features: Features | None = None, before: Looks | None = None) -> list[Verdict]:
        """A verdict for each photo. `before` are the photos that came just before them, whose light counts too."""
        if not self.gaussians:
            return [Verdict() for _ in looks]
        earlier = np.zeros(0) if before is None else self._comparable_light(self.scores(before))
        verdicts = []
        for start in range(0, len(looks), RUN):
            run = slice(start, start + RUN)
            scores = self.scores(looks[run], None if features is None else features[run])
            light = self._comparable_light(scores)
            in_other_light = self._in_other_light(np.concatenate([earlier, light]))[len(earlier) :]
            for row, other in enumerate(in_other_light):
                verdicts.append(self._verdict({name: each[row] for name, each in scores.items()}, bool(other)))
            earlier = light
        return verdicts

    def _comparable_light(self, scores: Mapping[str, Scores]) -> Scores:
        """The light's scores, with the usual one for a tongue that is cut off, since its surroundings differ."""
        return np.where(scores["framing"] > self.alarms["framing"], self.usual_light[0], scores["light"])

    def _in_other_light(self, light: Scores) -> Bool[np.ndarray, " photo"]:
        """Which photos of a run are in other light: if most are doubtful, all that do not score far below those."""
        median, doubtful = self.usual_light
        if len(light) < FEWEST_IN_A_RUN or np.median(light) <= doubtful:
            return np.zeros(len(light), bool)
        spread = 3 * (doubtful - median)  # about 2.5 standard deviations of one camera's scores
        return light > np.median(light[light > doubtful]) - spread

    def _verdict(self, scores: Mapping[str, float], in_other_light: bool) -> Verdict:
        alarmed = [
            cause for cause in self.harms if scores[cause] > self.alarms[cause] or (cause == "light" and in_other_light)
        ]
        harms: dict[Cause, tuple[str, ...]] = {}
        for cause in alarmed:
            limits = {group: harm.limit for group, harm in self.harms[cause].items()}
            groups = tuple(group for group, limit in limits.items() if limit is None or scores[cause] > limit)
            if groups or cause == "light":  # other light shifts the measured colours too
                harms[cause] = groups
        feature_limit = max([self.alarms["features"], *(self.explained[cause] for cause in alarmed)])
        if scores.get("features", 0) > feature_limit:
            harms["unknown"] = ()
        return Verdict(harms)

    def save(self, folder: Path) -> None:
        write_json(folder / FILE_NAME, self.model_dump())

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read a bundle's file. Without one, or with one of format 1, the result finds every photo familiar."""
        path = folder / FILE_NAME
        stored = read_json(path) if path.exists() else {}
        return cls() if stored.get("format") == 1 else cls.parse(stored, path)


def harmless_until(scores: Scores, extra_errors: Scores, error_rate: float) -> float | None:
    """The score up to which a fault adds less than `error_rate`, or None if too few answers show that it ever does.

    But for `CHANCE`, this is where an isotonic regression would cross that rate.
    """
    order = np.argsort(scores, kind="stable")
    margins = np.cumsum(error_rate - extra_errors[order])
    if margins.max(initial=0) < CHANCE:
        return None
    return float(scores[order][margins >= margins.max() - CHANCE].max())


def _harm(cause: Cause, scores: Scores, extra_errors: Scores, error_rate: float) -> Harm:
    sure = ~np.isnan(extra_errors)
    if not sure.any():
        return Harm(extra_errors=None, limit=None)
    mean = float(extra_errors[sure].mean())
    if cause in OF_UNSEEN_SIZE and mean > error_rate:
        return Harm(extra_errors=mean, limit=None)
    return Harm(extra_errors=mean, limit=harmless_until(scores[sure], extra_errors[sure], error_rate))


def _light_gaussian(looks: Looks) -> Gaussian:
    """A Gaussian that measures a gain on each of red, green and blue, and a change of gamma."""
    usual = looks[:, LEVELS].mean(0).reshape(-1, 3).clip(NEGLIGIBLE_LEVEL, 1 - NEGLIGIBLE_LEVEL)
    changes = [*(usual * channel for channel in np.eye(3)), usual * np.log(usual)]
    return Gaussian.along(looks[:, LEVELS], np.reshape(changes, (len(changes), -1)), NEGLIGIBLE_LEVEL)


def _usual(light: Scores) -> tuple[float, float]:
    return float(np.median(light)), conformal_limit(light, DOUBTFUL_SHARE)
