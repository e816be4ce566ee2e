"""Pretrain the masked autoencoder on the fit pack's crops, and keep its encoder. Or keep a bundle's network."""

import shutil
from pathlib import Path

import numpy as np

from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.errors import MirnetError
from mirnet_core.files import read_json, write_json
from mirnet_core.imaging.sheets import contact_sheet, save_picture
from mirnet_core.networks.mae_settings import PretrainSettings
from mirnet_core.training.curves import write_curves
from stages.support import paths
from stages.support.launching import launch
from stages.support.running import read_params, run

EXAMPLES = 8
CURVE = paths.CURVES / "pretrain.csv"


def main() -> None:
    settings = read_params(PretrainSettings)
    if settings.enabled:
        launch(train_encoder)
        return
    write_json(paths.ENCODER / "encoder.json", settings.encoder.model_dump())
    if settings.from_bundle:
        start = read_json(paths.IMPORTS / "pretrain.json")
        for file in map(Path, start.pop("files")):
            shutil.copyfile(file, paths.ENCODER / file.name)
        write_json(paths.ENCODER / "start.json", start)
    elif settings.weights != "random":
        keep_starting_weights(settings)
    write_json(paths.RECONSTRUCTIONS / "off.json", {"enabled": False})
    write_curves(CURVE, {})


def keep_starting_weights(settings: PretrainSettings) -> None:
    from mirnet_core.training.pretraining import starting_autoencoder

    size = np.load(paths.CROPS, mmap_mode="r").shape[1]
    starting_autoencoder(settings, size).save_encoder(settings.encoder, paths.ENCODER)


def train_encoder(checkpoints: Path, writing: bool) -> None:
    from mirnet_core.training.pretraining import pretrain  # torch is imported only if the stage is on

    settings, crops = read_params(PretrainSettings), np.load(paths.CROPS, mmap_mode="r")
    rows = pretraining_rows(settings, np.load(paths.USABLE))
    model, curve = pretrain(crops, rows, settings, checkpoints / "mae.pt")
    if not writing:
        return
    model.save_encoder(settings.encoder, paths.ENCODER)
    write_curves(CURVE, {"mae": curve})

    shown = crops[rows[:: max(1, len(rows) // EXAMPLES)][:EXAMPLES]]
    tiles = [tile for view in model.examples(shown) for tile in view]
    captions = [caption for caption in ("crop", "seen", "rebuilt") for _ in shown]
    save_picture(paths.RECONSTRUCTIONS / "reconstructions.jpg", contact_sheet(tiles, captions, len(shown)))


def pretraining_rows(settings: PretrainSettings, usable: np.ndarray) -> np.ndarray:
    wanted = [settings.photos in ("all", entry.role) for entry in PhotoPack(paths.FIT_PHOTOS).entries]
    if not len(rows := np.flatnonzero(usable & wanted)):
        raise MirnetError(f"params.yaml, pretrain.photos: among {settings.photos} photos, none shows a tongue.")
    return rows


if __name__ == "__main__":
    run(main)
