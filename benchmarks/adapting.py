"""What `mirnet adapt` gives on a finished TonguExpert study: with simulated cameras, and with BioHit's real one.

python -m benchmarks.adapting STUDY [--biohit FOLDER] [--photos 300] [--no-as-taken]

Each adaptation takes 50 random training photos, and is scored on validation photos. No test photo is read.
"""

from collections.abc import Callable, Iterable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from benchmarks.lighting import CAMERAS, phone
from mirnet_core.datasets.folds import load_folds
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.evaluation.metrics import macro_f1
from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.camera_matching import NO_CURVE
from mirnet_core.imaging.sheets import save_picture
from mirnet_core.inference.adapting import Adaptation, adapt
from mirnet_core.inference.bundle import Manifest
from mirnet_core.inference.predictor import Prediction, Predictor
from mirnet_core.labels.table import YES, LabelTable
from stages.support import paths

ADAPTED_ON = 50
WHITE, YELLOW = "coating_color.white", "coating_color.yellow"


class Bench:
    """A study's photos and bundle, and a place for one adapted bundle at a time."""

    def __init__(self, study: Path, scratch: Path) -> None:
        with chdir(study):
            self.pack, self.truth = PhotoPack(paths.FIT_PHOTOS), LabelTable.load(paths.FIT_LABELS).values
            self.fold, self.bundle = load_folds(paths.FOLDS)[0], paths.BUNDLE.resolve()
        self.schema = Manifest.read(self.bundle).label_schema
        self.scratch, self.adapted = scratch, scratch / "adapted"

    def adapt(self, files: list[Path]) -> Adaptation:
        return adapt(self.bundle, files, self.adapted)

    def adapt_to(self, rows: np.ndarray, camera: Callable[[Photo], Photo]) -> Adaptation:
        files = [self.scratch / f"{row}.jpg" for row in rows]
        for row, file in zip(rows, files, strict=True):
            save_picture(file, camera(self.pack.photo(row)))
        return self.adapt(files)

    def score(self, bundle: Path, rows: np.ndarray, camera: Callable[[Photo], Photo]) -> str:
        answers = predict(bundle, (camera(self.pack.photo(row)) for row in rows))
        decisions = np.array([[answer.labels.get(label, False) for label in self.schema.ids] for answer in answers])
        return f"{macro_f1(self.truth[rows], decisions):.3f} ({self.usable(answers):.0%})"

    def usable(self, answers: list[Prediction]) -> float:
        groups = len(self.schema.groups)
        return sum(groups - len(answer.uncertain) for answer in answers if answer.labels) / groups / len(answers)

    def having(self, label: str, rows: np.ndarray) -> np.ndarray:
        return rows[self.truth[rows, self.schema.ids.index(label)] == YES]


def main(study: Path, biohit: Path | None = None, photos: int = 300, as_taken: bool = True) -> None:
    with TemporaryDirectory() as scratch:
        bench, rng = Bench(study, Path(scratch)), np.random.default_rng(0)
        if photos:
            simulated_cameras(bench, rng.permutation(bench.fold.score)[:photos], as_taken, rng)
            yellow_population(bench, rng)
            phones(bench, photos, rng)
        if biohit:
            real_camera(bench, sorted((biohit / "images").glob("*.jpg")))


def simulated_cameras(bench: Bench, rows: np.ndarray, as_taken: bool, rng: np.random.Generator) -> None:
    print(f"Macro F1 on {len(rows)} validation photos, and in brackets the share of answers that are usable.\n")
    print("| Camera | Tongue clipped | As taken | Adapted |\n|---|---|---|---|")
    for name, camera in ({"the home camera": np.asarray} | CAMERAS).items():
        before = bench.score(bench.bundle, rows, camera) if as_taken or name not in CAMERAS else ""
        adaptation = bench.adapt_to(rng.choice(bench.fold.train, ADAPTED_ON, replace=False), camera)
        print(
            f"| {name} | {adaptation.clipped:.1%} | {before} | {bench.score(bench.adapted, rows, camera)} |", flush=True
        )


def yellow_population(bench: Bench, rng: np.random.Generator) -> None:
    yellow = bench.having(YELLOW, bench.fold.train)
    rows = np.r_[rng.choice(yellow, 40, replace=False), rng.choice(np.setdiff1d(bench.fold.train, yellow), 10, False)]
    curve = bench.adapt_to(rows, np.asarray).curve
    print(f"\n50 home photos, 80% with a yellow coating: {'left as they are' if curve == NO_CURVE else curve}.")


def phones(bench: Bench, most: int, rng: np.random.Generator) -> None:
    """Each photo has a camera of its own, so there is nothing to adapt to. Yellow is rare, so each one comes thrice."""
    yellow = bench.having(YELLOW, bench.fold.score)[: most // 6].repeat(3)
    rows = np.r_[yellow, rng.permutation(bench.having(WHITE, bench.fold.score))[: len(yellow)]]
    answers = predict(bench.bundle, (phone(bench.pack.photo(row), rng) for row in rows))
    is_yellow = np.isin(rows, yellow)
    chances = [1 - answer.probabilities.get(WHITE, 0.5) for answer in answers]
    accuracy = balanced_accuracy_score(is_yellow, [not answer.labels.get(WHITE, True) for answer in answers])
    area = roc_auc_score(is_yellow, chances)
    print(f"Yellow told from white on {len(rows)} simulated phone photos: AUC {area:.2f}, accuracy {accuracy:.2f}.")


def real_camera(bench: Bench, files: list[Path]) -> None:
    print("\nBioHit, adapted on 30 photos.", *bench.adapt(files[:30]).lines(), sep="\n")
    for name, bundle in (("As taken", bench.bundle), ("Adapted", bench.adapted)):
        answers = predict(bundle, files[30:])
        print(f"{name}: {bench.usable(answers):.0%} of the answers on {len(answers)} other photos are usable.")
        for group in ("body_color", "coating_color"):
            labels = [bench.schema.ids[column] for column in bench.schema.columns[group]]
            shares = np.mean([[answer.labels[label] for label in labels] for answer in answers if answer.labels], 0)
            print(" ", ", ".join(f"{label} {share:.0%}" for label, share in zip(labels, shares, strict=True)))


def predict(bundle: Path, photos: Iterable[Photo | Path]) -> list[Prediction]:
    return list(Predictor.load(bundle).predict_many(photos))


if __name__ == "__main__":
    typer.run(main)
