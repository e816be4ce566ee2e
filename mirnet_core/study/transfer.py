"""Setting a study up to be fine-tuned from a bundle."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from mirnet_core.autodetect.matching import match_labels
from mirnet_core.errors import MirnetError
from mirnet_core.files import checksum, scratch_folder, write_all
from mirnet_core.inference.bundle import MANIFEST, SEGMENTER, Manifest
from mirnet_core.inference.transfer import architecture, is_frozen, label_map_of, starting_manifest
from mirnet_core.networks.backbone_settings import MAE
from mirnet_core.params.nesting import merged
from mirnet_core.params.recipe import defaults, load_recipe, recipe_values
from mirnet_core.params.recipes import RECIPES
from mirnet_core.params.sections import Params
from mirnet_core.segmentation.settings import SegmenterCard
from mirnet_core.study.study import Study

IMPORTED = "data/imported"


@dataclass(frozen=True)
class Start:
    """What a study's training starts from: a recipe, and perhaps a bundle, whose network the recipe then names."""

    recipe: dict[str, Any]
    bundle: Path | None = None
    label_map: Path | None = None

    @classmethod
    def of(cls, recipe: str | None, bundle: Path | None, label_map: Path | None) -> Self:
        """With a bundle, the default is the built-in recipe for its backbone."""
        if not bundle:
            return cls(load_recipe(recipe or "small"))
        bundle = bundle.expanduser()
        starting_manifest(bundle)
        built, name = architecture(bundle), _name(bundle)
        followed = recipe or _nearest_recipe(built, is_frozen(bundle))
        settings = load_recipe(followed)
        if not recipe:
            print(f"Training follows the recipe {followed}, with the bundle's own network.")
            if _network(merged(defaults(), settings)) != _network(built):  # the recipe's rate suits only its own
                settings = merged(settings, {"train": {"backbone_rate": 1.0}})
        training = {key: value for key, value in settings.items() if key not in ("segmenter", "pretrain")}
        specialists = training.get("specialists", {})
        if specialists.get("backbone"):  # which would have to be downloaded
            training["specialists"] = {"count": 0, "colour": specialists.get("colour", False)}
        taken = {
            "segmenter": {"from_bundle": name},
            "pretrain": {"enabled": False, "from_bundle": name},
            "backbone": {"weights": "default"},
        }
        return cls(merged(merged(training, built), taken), bundle, label_map and label_map.expanduser())

    def apply(self, study: Study) -> list[str]:
        """Write the settings, once the bundle is in the study. Returns a line for each that changed."""
        recipe = self.recipe
        if self.bundle:
            current = study.params.read()
            recipe = recipe | {"segmenter": self._segmenter(study, self.bundle)}
            Params.parse(merged(current, recipe_values(recipe, current)), f"The recipe, with {self.bundle}")
            self._matches(study, self.label_map)  # a faulty map must change nothing
            self._import(study, self.bundle)
        study.note_in_marker(chose_recipe=True)
        return study.params.use(recipe)

    def _segmenter(self, study: Study, bundle: Path) -> dict[str, Any]:
        """The bundle's segmenter, unless the study is known to outline something else."""
        theirs = SegmenterCard.load(bundle / SEGMENTER).settings.target
        is_open = study.params.trains_on_demo() and not study.chose("target")
        if is_open or study.params.read()["segmenter"]["target"] == theirs:
            return {**self.recipe["segmenter"], "target": theirs}
        print("The bundle's segmenter is not used, since this study does not outline what that does.")
        return dict(load_recipe("cpu")["segmenter"])

    def show_matches(self, study: Study) -> None:
        if self.bundle:
            kept = label_map_of(study.root / self._path)
            for line in self._matches(study, kept if kept.exists() else None):
                print(line)

    def _matches(self, study: Study, label_map: Path | None) -> list[str]:
        """Which of the study's labels are the bundle's, in words. The demo set's are of no interest."""
        if not self.bundle or study.params.trains_on_demo():
            return []
        own, other = study.schema, Manifest.read(self.bundle).label_schema
        return match_labels(own, other, label_map).describe(label_map_of(self._path).as_posix())

    @property
    def _path(self) -> Path:
        return Path(IMPORTED, self.recipe["pretrain"]["from_bundle"])

    def _import(self, study: Study, bundle: Path) -> None:
        target = study.root / self._path
        if self.label_map:
            text, kept = self.label_map.read_bytes(), label_map_of(target)
            if kept.exists() and kept.read_bytes() != text:
                raise MirnetError(f"{kept} maps this bundle's labels already. Edit it, and leave out --label-map.")
            write_all({kept: text})
        with scratch_folder(target.parent) as scratch:  # which also clears what a killed command has left
            if not target.exists():
                shutil.copytree(bundle, scratch / "bundle", copy_function=shutil.copyfile).rename(target)
        study.track(self._path.as_posix())
        print(f"The bundle is in {self._path.as_posix()}, which DVC tracks.")


def _nearest_recipe(built: Mapping[str, Any], frozen: bool) -> str:
    """The first recipe with the bundle's backbone, frozen or not as that is, and of the nearest encoder width."""
    distances = {}
    for name in ("cpu", "small", "frozen", *sorted(path.stem for path in RECIPES.glob("*.yaml"))):
        settings = merged(defaults(), load_recipe(name))
        if _network(settings) == _network(built) and settings["backbone"]["frozen"] == frozen:
            width = built["pretrain"].get("width")
            distances[name] = abs(settings["pretrain"]["width"] - width) if width else 0
    fallback = "frozen" if frozen else "cpu"  # their settings suit any backbone
    return min(distances, key=distances.__getitem__, default=fallback)


def _network(settings: Mapping[str, Any]) -> str:
    """The backbone's name, as a bundle has it, without the tag of its weights."""
    name, weights = settings["backbone"]["name"], settings["pretrain"].get("weights", "random")
    is_timm_vit = name == MAE and weights != "random" and "/" not in weights
    return str(weights if is_timm_vit else name).partition(".")[0]


def _name(bundle: Path) -> str:
    """A bundle that lies in a study's data/imported/ keeps its name. Any other is named by its content."""
    if bundle.resolve().parent == Path(IMPORTED).resolve():
        return bundle.resolve().name
    return f"bundle-{checksum(bundle / MANIFEST)[:8]}"
