"""What a study takes from a bundle that it is fine-tuned from: its base model's files, and the settings behind them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mirnet_core.errors import MirnetError
from mirnet_core.files import read_json
from mirnet_core.imaging.correction import Corrector
from mirnet_core.inference.bundle import BACKBONE, CLASSIFIERS, COLOUR, Manifest
from mirnet_core.networks.backbone_settings import BackboneSettings, BackboneSpec
from mirnet_core.networks.head_settings import HeadSpec
from mirnet_core.progress import warn


def starting_manifest(bundle: Path) -> Manifest:
    """The manifest of a bundle to fine-tune from. It must be whole, and hold a classifier's PyTorch weights."""
    manifest = Manifest.load(bundle)
    if manifest.exported:
        raise MirnetError(f"{bundle} is an ONNX export, which cannot be trained. Give its bundle.")
    if not manifest.runs:
        raise MirnetError(f"{bundle} has no classifier to start from. Borrow its segmenter by segmenter.from_bundle.")
    return manifest


def is_frozen(bundle: Path) -> bool:
    """Whether the bundle's backbone was frozen. It then lies apart from the runs, which share it."""
    return (bundle / BACKBONE / "backbone.json").exists()


def network_files(bundle: Path) -> list[Path]:
    """The backbone and the head of the first run, each as a spec and its weights."""
    run = bundle / CLASSIFIERS / Manifest.read(bundle).runs[0]
    backbone = bundle / BACKBONE if is_frozen(bundle) else run
    return [
        stem.with_suffix(suffix)
        for stem in (backbone / "backbone", run / "head")
        for suffix in (".json", ".safetensors")
    ]


def architecture(bundle: Path) -> dict[str, dict[str, Any]]:
    """By section of params.yaml, the settings that build the bundle's network and prepare photos as it knows them."""
    backbone_file, _, head_file, _ = network_files(bundle)
    backbone = BackboneSpec.parse(read_json(backbone_file), backbone_file)
    return {
        "correct": Corrector.load(bundle / COLOUR).settings.model_dump(mode="json"),
        "crop": Manifest.read(bundle).crop.model_dump(mode="json"),
        "pretrain": backbone.vit.model_dump() if backbone.vit else {},
        "backbone": backbone.model_dump(mode="json", include={*BackboneSettings.model_fields})
        | backbone.readout_settings,
        "head": HeadSpec.parse(read_json(head_file), head_file).settings.model_dump(mode="json"),
    }


def label_map_of(bundle: Path) -> Path:
    """Where a study keeps the label map for an imported bundle, if it has one."""
    return bundle.with_name(f"{bundle.name}.labels.yaml")


def check_architecture(params: Mapping[str, Any], bundle: Path) -> None:
    """Stop if the settings describe another backbone than the bundle's, and warn if they prepare photos otherwise."""
    starting_manifest(bundle)
    differences = {
        section: [
            f"{section}.{key} is {params[section][key]} here and {value} in the bundle"
            for key, value in values.items()
            if params[section].get(key, value) != value
        ]
        for section, values in architecture(bundle).items()
    }
    if wrong := differences["backbone"] + differences["pretrain"]:
        raise MirnetError(
            f"params.yaml, pretrain.from_bundle: {'; '.join(wrong)}. "
            f"`mirnet use --from {bundle.as_posix()}` takes the bundle's settings."
        )
    for difference in differences["correct"] + differences["crop"]:
        warn(f"params.yaml: {difference}, whose network has to get used to that.")
