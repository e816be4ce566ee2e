"""The steps of make.py that run inside the release, and so import its modules by the names that they had."""

import json
import shutil
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ExifTags, Image


def released(module):
    return import_module(f"mirnet_core.{module}")


def photos(folder, *labels):
    """Two sources that share subjects and carry GPS and phone numbers, manual masks, and photos to predict."""
    writing = released("datasets.demo.writing")
    writing.write_demo(Path("drawn"), writing.DemoSettings(photos=64, unlabelled=0, size=80))
    table = pd.read_csv("drawn/labelled/labels.csv", dtype=str)[["photo", "subject", "sex", *labels]]
    table["phone"] = [f"+44 7700 900{row:03}" for row in table.index]
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (51.0, 28.0, 40.0)
    for source, rows in (("mine", table.drop(table.index[::5])), ("other", table[::5])):
        for part in ("photos", "masks"):
            Path(source, part).mkdir(parents=True)
        rows.to_csv(Path(source, "labels.csv"), index=False)
        for name in map(Path, rows["photo"]):
            Image.open("drawn/labelled/photos" / name).save(Path(source, "photos", name), quality="keep", exif=exif)
            shutil.copy("drawn/labelled/masks" / name.with_suffix(".png"), Path(source, "masks"))
    Path("manual/mine").mkdir(parents=True)
    for mask in sorted(Path("mine/masks").iterdir())[:3]:
        shutil.copy(mask, "manual/mine")

    Path(folder).mkdir()
    drawn = [released("datasets.demo.drawing").draw_photo(7, number, 80).photo for number in range(5)]
    hazy, bluish = drawn[3] * 0.75 + 55, drawn[4] * (0.75, 0.85, 1)
    for name, pixels in zip(("a", "b", "c", "hazy", "bluish"), [*drawn[:3], hazy, bluish], strict=True):
        Image.fromarray(pixels.astype(np.uint8)).save(Path(folder, f"{name}.png"))
    Image.new("RGB", (80, 60), (90, 110, 120)).save(Path(folder, "wall.png"))
    Path(folder, "broken.png").write_text("no photo")


def answers(kept):
    app, files = released("cli.main").app, sorted(Path(kept, "photos").iterdir())
    for model in Path(kept, "models").iterdir():
        (folder := Path(kept, "answers", model.name)).mkdir(parents=True)
        results = released("inference.predictor").Predictor.load(model).predict(files)
        fields = ("status", "labels", "probabilities", "uncertain")
        said = {
            file.name: {field: getattr(result, field) for field in fields}
            for file, result in zip(files, results, strict=True)
        }
        (folder / "predictions.json").write_text(json.dumps(said))
        options = ["--out", folder / "table.csv", "--masks", folder / "masks"]
        app(list(map(str, ["predict", model, Path(kept, "photos"), *options])), standalone_mode=False)
        table = (folder / "table.csv").read_bytes()
        (folder / "table.csv").write_bytes(table.replace(f"{kept}/".encode(), b""))


if __name__ == "__main__":
    {"photos": photos, "answers": answers}[sys.argv[1]](*sys.argv[2:])
