"""A study with no labels runs as far as the segmenter and the autoencoder. The other stages leave markers."""

from collections.abc import Callable

from mirnet_core.files import write_json
from mirnet_core.labels.table import UNKNOWN, LabelTable
from mirnet_core.training.curves import write_curves
from stages.support import definition, paths


def has_labels() -> bool:
    return bool((LabelTable.load(paths.FIT_LABELS).values != UNKNOWN).any())


def needs_labels(main: Callable[[], None], otherwise: Callable[[], None] = lambda: None) -> Callable[[], None]:
    """The stage `main` or, if no fit photo has a label, a marker for each output and then `otherwise`."""

    def stage() -> None:
        if has_labels():
            main()
            return
        for path in definition.outputs():
            if path.suffix == ".csv":
                write_curves(path, {})
            else:
                write_json(path if path.suffix else path / "off.json", {"labelled": False})
        print(f"No training photo has a label, so the {definition.name()} stage has no classifier to work on.")
        otherwise()

    return stage
