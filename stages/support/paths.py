"""Where a study keeps things, relative to its root. dvc.yaml names the same places."""

from pathlib import Path

from mirnet_core.errors import MirnetError

CODE = Path("data/code")  # a note per stage
SETTINGS_CHECKED = Path("data/settings.json")
DEMO = Path("data/demo")
INGESTED = Path("data/ingested")  # a folder per source
MANUAL_MASKS = Path("data/manual_masks")
IMPORTED = Path("data/imported")  # weights and bundles that the user brings
IMPORTS = Path("data/imports")  # their checksums

FIT_PHOTOS = Path("data/fit/photos.zip")
FIT_LABELS = Path("data/fit/labels.npz")
FIT_RECORDS = Path("data/fit/records.csv")
FIT_RATINGS = Path("data/fit/ratings.npz")
FIT_CAMERAS = Path("data/fit/cameras.json")  # the name of each photo's
FIT_HASHES = Path("data/fit/hashes.npy")
FIT_CLUSTERS = Path("data/fit/clusters.npy")  # apart from the records, so that a corrected age retrains nothing
FIT_SCHEMA = Path("data/fit/schema.json")
TEST_PHOTOS = Path("data/test/photos.zip")
TEST_LABELS = Path("data/test/labels.npz")
TEST_RECORDS = Path("data/test/records.csv")
TEST_RATINGS = Path("data/test/ratings.npz")
TEST_SUMMARY = Path("data/test/summary.json")
AUDIT = Path("metrics/audit.json")
FOLDS = Path("data/folds.json")

DRAFTS = Path("data/drafts.zip")
DRAFT_REVIEW = Path("metrics/automask")

MODELS = Path("models")
TRAINED_SEGMENTER = Path("models/trained/segmenter")
SEGMENTER = Path("models/segmenter")  # the same, with the certainty under which it refuses a photo
MASKS = Path("data/masks.zip")
MASK_REVIEW = Path("metrics/mask_review")
COLOUR = Path("models/colour")
CORRECTIONS = Path("data/corrections")
COLOUR_REVIEW = Path("metrics/colour_review")
CROPS = Path("data/crops/crops.npy")
CROP_SETTINGS = Path("data/crops/settings.json")
USABLE = Path("data/crops/usable.npy")  # false where no tongue was found
COLOUR_STATISTICS = Path("data/crops/colour_statistics.npy")

GRAPHS = Path("models/graphs")  # fold0.npz, ...
ENCODER = Path("models/encoder")
RECONSTRUCTIONS = Path("metrics/reconstructions")
FEATURES = Path("data/features/features.npy")
TEACHER = Path("data/teacher/logits.npy")
FROZEN_BACKBONE = Path("models/backbone")
CLASSIFIERS = Path("models/classifiers")  # a folder per run: fold0-seed0, ...
RUNS = Path("models/classifiers/runs.json")
TRAINED_SPECIALISTS = Path("models/trained/specialists")  # a folder per run
SPECIALISTS = Path("models/specialists")  # those that are used, with each run's calibration and thresholds
VALIDATION = Path("data/validation")  # each run's outcome on its own fold
FAMILIARITY = Path("models/familiarity")
BUNDLE = Path("models/bundle")

OUTCOMES = Path("data/outcomes")
METRICS = Path("metrics")
REPORT_STYLE = Path("metrics/settings.css")  # hides a report of other settings
SUSPECT_LABELS = Path("metrics/suspect_labels.csv")
MEASUREMENTS = Path("metrics/measurements.csv")
CURVES = Path("metrics/curves")  # a CSV file per stage that trains


def code_note(stage: str) -> Path:
    return CODE / f"{stage}.json"


def imported(name: str, key: str) -> Path:
    """The path that setting `key` names, which must lie in the folder that DVC watches."""
    path = Path(name)
    if not path.exists():
        path = IMPORTED / name
    if not path.exists():
        raise MirnetError(f'params.yaml, {key}: there is no "{name}" in {IMPORTED}/.')
    if not path.resolve().is_relative_to(IMPORTED.resolve()):
        raise MirnetError(f'params.yaml, {key}: copy "{name}" into {IMPORTED}/ and name the copy.')
    return path


def imported_model(name: str) -> str:
    """The folder of this name in data/imported/ if there is one, else the name as Hugging Face knows it."""
    return next((path.as_posix() for path in (Path(name), IMPORTED / name) if path.is_dir()), name)
