"""Which copies of real photos are found, which false pairs arise, and how the time grows.

python -m benchmarks.duplicates FOLDER_OF_PHOTOS [COPIES]
"""

import sys
import time
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from mirnet_core.datasets.duplicates import duplicate_pairs, signature
from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.io import decode_photo, find_photos, read_photo

FRAMED = 1000
Change = Callable[[Image.Image], Image.Image]


def cropped(left: float, top: float, right: float, bottom: float) -> Change:
    return lambda image: image.crop(np.multiply((left, top, 1 - right, 1 - bottom), image.size * 2).tolist())


def in_frame(image: Image.Image) -> Image.Image:
    return ImageOps.expand(image.resize((300, 260)), (50, 40))


def in_circle(image: Image.Image) -> Image.Image:
    """As a fundus camera or a dermatoscope shows it: pale, in a round field of view."""
    field = Image.new("L", (400, 340))
    ImageDraw.Draw(field).ellipse((40, 10, 360, 330), 255)
    pale = Image.blend(image.resize(field.size), Image.new("RGB", field.size, (210, 130, 100)), 0.7)
    return Image.composite(pale, Image.new("RGB", field.size), field)


CHANGES: dict[str, Change] = {
    "turned by a quarter": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "mirrored": ImageOps.mirror,
    "cropped by a tenth, evenly": cropped(0.05, 0.05, 0.05, 0.05),
    "cropped by a tenth, at two sides": cropped(0.1, 0, 0, 0.1),
    "cropped by a tenth at every side": cropped(0.1, 0.1, 0.1, 0.1),
    "tilted by 10°": lambda image: image.rotate(10, Image.Resampling.BICUBIC),
    "tilted by 10°, on a larger canvas": lambda image: image.rotate(-10, Image.Resampling.BICUBIC, expand=True),
    "tilted by 10°, with white corners": lambda image: image.rotate(10, Image.Resampling.BICUBIC, fillcolor="white"),
    "mirrored and cropped": lambda image: ImageOps.mirror(cropped(0, 0.1, 0.1, 0)(image)),
}


def saved_again(image: Image.Image, random: np.random.Generator) -> Photo:
    """Shrunk by up to a half, and saved as a JPEG of quality 60 to 95."""
    file = BytesIO()
    ImageOps.scale(image, random.uniform(0.5, 1)).save(file, "JPEG", quality=int(random.integers(60, 96)))
    return decode_photo(file.getvalue())


def search(signatures: list[np.ndarray]) -> tuple[np.ndarray, float]:
    start = time.process_time()
    return duplicate_pairs([""] * len(signatures), np.array(signatures)), time.process_time() - start


def main(folder: Path, count: int) -> None:
    paths, random, changes = find_photos(folder), np.random.default_rng(1), list(CHANGES.values())
    paths = [paths[row] for row in random.permutation(len(paths))]
    originals, copies, seconds = [], [], []
    framed: dict[Change, list[np.ndarray]] = {in_frame: [], in_circle: []}
    for row, path in enumerate(paths):
        start = time.process_time()
        originals.append(signature(photo := read_photo(path, 1024)))
        seconds.append(time.process_time() - start)
        if row < count:
            copies.append(signature(saved_again(changes[row % len(changes)](Image.fromarray(photo)), random)))
        for frame in framed if row < FRAMED else ():
            framed[frame].append(signature(np.asarray(frame(Image.fromarray(photo)))))

    tenth = len(paths) // 10
    (_, few), (pairs, many) = search(originals[:tenth]), search(originals)
    print(f"{len(paths):,} photos form {len(pairs)} pairs:", *(f"{paths[a].name} {paths[b].name}" for a, b in pairs))
    print(f"Reading takes {sum(seconds):.1f} s, and the search {many:.1f} s, {many / few:.1f} times that for a tenth.")
    print(f"Both together take {(sum(seconds) + many) / (sum(seconds[:tenth]) + few):.1f} times as long.")
    for frame, signatures in framed.items():
        print(f"{len(signatures):,} photos {frame.__name__} form {len(search(signatures)[0])} pairs.")

    pairs = search(originals + copies)[0]
    found = pairs[pairs[:, 1] - pairs[:, 0] == len(paths), 0]
    for number, name in enumerate(CHANGES):
        print(f"{name}: {(found % len(changes) == number).sum()} of {len(copies[number :: len(changes)])}")
    print(f"{len(pairs) - len(found)} other pairs were found.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 900)
