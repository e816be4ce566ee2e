"""The libraries whose version can change a trained model, and a note of the versions that a study has trained with."""

import hashlib
from importlib.metadata import distributions
from pathlib import Path

LIBRARIES = (
    *("torch", "torchvision", "timm", "segmentation-models-pytorch", "accelerate", "peft", "numpy"),
    *("ultralytics", "ultralytics-opencv-headless", "transformers", "scipy", "scikit-learn"),
    *("pillow", "pillow-heif", "opencv-python-headless", "opencv-python", "scikit-image"),
)


def library_digest() -> str:
    """Differs whenever one of the libraries is installed, removed or changed to another version."""
    versions = {name: [found.version for found in distributions(name=name)][:1] for name in LIBRARIES}
    return hashlib.sha256(repr(versions).encode()).hexdigest()[:16]


def note_libraries(folder: Path) -> set[str]:
    """Add the installed libraries' digest to those noted in `folder`, and return all of them."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / library_digest()).touch()
    return {path.name for path in folder.glob("[!.]*")}
