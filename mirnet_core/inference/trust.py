"""Running the classifiers to fit a bundle's familiarity: the harm of each fault, and another camera's features."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mirnet_core.evaluation.familiarity import Familiarity, FaultyPhotos
from mirnet_core.evaluation.metrics import Scores
from mirnet_core.evaluation.postprocess import confidence
from mirnet_core.imaging.advice import Cause
from mirnet_core.inference.bundle import FAMILIARITY, Manifest
from mirnet_core.inference.predictor import Classifiers, load_classifiers
from mirnet_core.inference.preparation import Prepared
from mirnet_core.labels.schema import Schema


def measure_harm(
    faulty: Sequence[Prepared], as_taken: Scores, classifiers: Classifiers, schema: Schema
) -> FaultyPhotos:
    """Judge the answers for photos with a fault by the same photos' probabilities `as_taken`.

    Those are calibrated, so they say how likely an answer is to be right, with less noise than the labels would.
    """
    probabilities, features = classifiers.predict(np.stack([each.crop for each in faulty]))
    decisions = classifiers.postprocessor.decide(probabilities, schema)
    extra_errors = confidence(probabilities, decisions, schema) - confidence(as_taken, decisions, schema)
    extra_errors[classifiers.postprocessor.uncertain(probabilities, schema)] = np.nan
    looks = np.stack([each.looks for each in faulty])
    return FaultyPhotos(looks, features, dict(zip(schema.groups, extra_errors.T, strict=True)))


def refit_familiarity(
    bundle: Path, prepared: Sequence[Prepared], colour_mended: bool
) -> tuple[Familiarity, dict[str, Cause | None]]:
    """The bundle's familiarity for the camera of these photos, in each of which a tongue was found.

    Also returns, for each group, the commonest cause if it stays marked on most of them, and else None.
    """
    manifest, familiarity = Manifest.read(bundle), Familiarity.load(bundle / FAMILIARITY)
    looks = np.stack([each.looks for each in prepared])
    harms: dict[str, Cause | None] = dict.fromkeys(manifest.label_schema.groups)
    if not familiarity.gaussians:
        return familiarity, harms
    _, features = load_classifiers(bundle, manifest).predict(np.stack([each.crop for each in prepared]))
    familiarity = familiarity.adapted(looks, features, colour_mended)
    verdicts = familiarity.judge(looks, features)
    for group in harms:
        causes = [verdict.causes(group)[0] for verdict in verdicts if verdict.marks(group)]
        if 2 * len(causes) > len(verdicts):
            harms[group] = Counter(causes).most_common(1)[0][0]
    return familiarity, harms
