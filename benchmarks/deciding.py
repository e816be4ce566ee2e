"""Compare the `decide` settings on simulated logits: `python -m benchmarks.deciding`."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from mirnet_core.evaluation.metrics import ConfusionCounts, calibration_error, macro, ratio
from mirnet_core.evaluation.postprocess import DecideSettings, PostProcessor, log_odds, marked
from mirnet_core.labels.schema import BUILT_IN, Schema
from mirnet_core.labels.table import Truth

SCHEMA = Schema.load(BUILT_IN / "tonguexpert.yaml")
# Each group's label counts in 4,000 TonguExpert photos, and the distance between its classes in sd of the evidence.
GROUPS = [
    ([81, 3558, 361], 2.8),
    ([2226, 1535, 239], 3.0),
    ([912, 2027, 1061], 2.8),
    ([2708, 804, 488], 2.9),
    ([2261, 1277, 462], 2.0),
]
SHARES = np.concatenate([np.divide(counts, sum(counts)) for counts, _ in GROUPS])
CHOOSE, FRESH, REPEATS = 400, 5000, 20


def simulate(photos: int, generator: np.random.Generator, clarity: float) -> tuple[Truth, np.ndarray]:
    """Labels, and their exact log odds given noisy evidence of each group's severity. `clarity` scales distances."""
    truth, chances = [], []
    for counts, distance in GROUPS:
        shares, centres = np.divide(counts, sum(counts)), clarity * distance * np.arange(len(counts))
        classes = generator.choice(len(counts), photos, p=shares)
        evidence = generator.normal(centres[classes])
        truth.append(np.eye(len(counts), dtype=np.int8)[classes])
        chances.append(softmax(np.log(shares) - (evidence[:, None] - centres) ** 2 / 2, axis=1))
    return np.hstack(truth), log_odds(np.hstack(chances))


def weighted_bce(exact: np.ndarray) -> np.ndarray:
    """The logits that minimise BCE with the weight N⁻/N⁺, made overconfident as by long training."""
    return 1.3 * (exact - log_odds(SHARES))


def asymmetric(exact: np.ndarray) -> np.ndarray:
    """The logits that minimise ASL with exponents (0, 4) below 10% prevalence and (1, 1) above."""
    logits = np.linspace(-12, 25, 500)
    p, distorted = expit(logits), np.empty_like(exact)
    for label, share in enumerate(SHARES):
        plus, minus = (0, 4) if share < 0.1 else (1, 1)
        gain, cost = np.gradient((1 - p) ** plus * np.log(p)), -np.gradient(p**minus * np.log1p(-p))
        distorted[:, label] = np.interp(exact[:, label], np.log(cost / gain), logits)
    return distorted


def trial(
    distort: Callable[[np.ndarray], np.ndarray],
    settings: DecideSettings,
    seed: int,
    clarity: float,
    choose: int = CHOOSE,
) -> dict[str, float]:
    """Fit on `choose` photos, and score on fresh ones, which the seed alone decides."""
    generator = np.random.default_rng(seed)
    truth, exact = simulate(FRESH, generator, clarity)
    choose_truth, choose_exact = simulate(choose, generator, clarity)
    postprocessor = PostProcessor.fit(distort(choose_exact), choose_truth, SCHEMA, settings)
    probabilities = postprocessor.probabilities(distort(exact))
    decisions, trusted = postprocessor.decide(probabilities, SCHEMA), ~postprocessor.uncertain(probabilities, SCHEMA)
    counts, wrong = ConfusionCounts.count(truth, decisions), marked(truth, decisions, SCHEMA)[1]
    return {
        "macro_f1": float(macro(counts.f1)),
        "weighted_f1": float(counts.weighted_f1),
        "calibration_error": float(macro(calibration_error(truth, probabilities))),
        "coverage": float(trusted.mean()),
        "error_if_trusted": float(ratio(wrong[trusted].sum(), trusted.sum())),
    }


def main() -> None:
    for clarity in (1.0, 0.55):
        ideal = [trial(np.array, DecideSettings(), seed, clarity, choose=FRESH) for seed in range(REPEATS)]
        rows = {"exact logits, fitted on 5,000": ideal}
        for distort in (weighted_bce, asymmetric):
            for calibrate, thresholds in ((False, "half"), (True, "half"), (True, "search"), (True, "expected")):
                settings = DecideSettings(calibrate=calibrate, thresholds=thresholds)
                name = f"{distort.__name__}, {'calibrated' if calibrate else 'raw'}, {thresholds}"
                rows[name] = [trial(distort, settings, seed, clarity) for seed in range(REPEATS)]
        means = pd.DataFrame({name: pd.DataFrame(trials).mean() for name, trials in rows.items()}).T
        print(f"Clarity {clarity}\n{means.round(3).to_string()}\n")


if __name__ == "__main__":
    main()
