"""The steps of make.py that run inside the release, and so import its modules by the names that they had."""

import json
import runpy
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import load_file, save_file

# A setting that the release refused by itself is recorded with the first of these that it accepted.
COMPANIONS = (
    {},
    {"augment": {"mirror": False}},
    {"pretrain": {"enabled": False}},
    {"sources": {"more": {"path": "more", "layout": "more/layout.yaml", "role": "unlabelled"}}},
)


def released(module):
    return import_module(f"mirnet_core.{module}")


def photos(labelled, folder):
    settings = released("datasets.demo.settings").DemoSettings(photos=64, unlabelled=0, size=80)
    released("datasets.demo.writing").write_demo(Path(labelled), settings)
    Path(folder).mkdir()
    drawn = [released("datasets.demo.drawing").draw_photo(7, number, 80).photo for number in range(5)]
    hazy, bluish = drawn[3] * 0.75 + 55, drawn[4] * (0.75, 0.85, 1)
    for name, pixels in zip(("a", "b", "c", "hazy", "bluish"), [*drawn[:3], hazy, bluish], strict=True):
        Image.fromarray(pixels.astype(np.uint8)).save(Path(folder, f"{name}.png"))
    Image.new("RGB", (80, 60), (90, 110, 120)).save(Path(folder, "wall.png"))
    Path(folder, "broken.png").write_text("no photo")


def coarsen(folder):
    """Clear the lower half of each weight's bits, so that the archive has room for more kinds of model."""
    bundle = released("inference.bundle")
    manifest = bundle.Manifest.load(folder := Path(folder))
    for path in set(folder.rglob("*.safetensors")) - set(folder.glob("segmenter/*")):  # all share one segmenter
        weights = load_file(path)
        for name, array in weights.items():
            if array.dtype == np.float32 and array.size > 500:
                weights[name] = (array.view(np.uint32) & 0xFFFF0000).view(np.float32)
        save_file(weights, path)
    (folder / bundle.MANIFEST).unlink()
    bundle.seal(folder, manifest)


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


def interface(path):
    reading = runpy.run_path(Path(__file__).with_name("interface.py"))
    root, read_yaml = released("cli.template").TEMPLATE, released("settings").read_yaml
    defaults, package = read_yaml(root / "params.yaml"), root / "mirnet_core"
    files = [*package.glob("labels/schemas/*.yaml"), *package.glob("datasets/layouts/*.yaml")]
    listing = {
        "commands": reading["commands"](),
        "exports": reading["exports"](),
        "stages": list(read_yaml(root / "dvc.yaml")["stages"]),
        "files": sorted(file.relative_to(root).as_posix() for file in files),
        "recipes": {file.stem: read_yaml(file) or {} for file in sorted(package.glob("cli/recipes/*.yaml"))},
        "plans": {file.stem: list(read_yaml(file)["variants"]) for file in sorted(package.glob("cli/plans/*.yaml"))},
        "defaults": defaults,
        "changes": [accepted(defaults, change) for change in changes(defaults)],
    }
    sections = [f'"{name}": {lines(section)}' for name, section in listing.items()]
    Path(path).write_text("{\n" + ",\n".join(sections) + "\n}\n")


def lines(section):
    """JSON with an entry to a line."""
    if isinstance(section, list):
        return "[\n " + ",\n ".join(map(json.dumps, section)) + "\n]"
    return "{\n " + ",\n ".join(f'"{key}": {json.dumps(value)}' for key, value in section.items()) + "\n}"


def changes(defaults):
    """Every other choice of each setting that has choices."""
    schema = released("cli.params").Params.model_json_schema()
    yield from ({"loss": loss} for loss in schema["properties"]["loss"]["enum"])
    yield from ({"sources": {"demo_unlabelled": {"role": role}}} for role in ("train", "external"))
    for section, entry in schema["properties"].items():
        keys = schema["$defs"][entry["$ref"].rpartition("/")[2]]["properties"] if "$ref" in entry else {}
        for key, field in keys.items():
            choices = [True, False] if field.get("type") == "boolean" else field.get("enum", [])
            yield from ({section: {key: choice}} for choice in choices if choice != defaults[section][key])


def accepted(defaults, change):
    merged = released("cli.params_file").merged
    for companion in COMPANIONS:
        with suppress(released("errors").MirnetError):
            released("cli.params").Params.parse(merged(defaults, both := merged(companion, change)), "")
            return both
    raise ValueError(f"The release accepts {change} with none of the companions.")


if __name__ == "__main__":
    {"photos": photos, "coarsen": coarsen, "answers": answers, "interface": interface}[sys.argv[1]](*sys.argv[2:])
