"""Give each run its specialists, calibration and thresholds, and predict its validation photos."""

from pathlib import Path

from mirnet_core.evaluation.postprocess import DecideSettings
from mirnet_core.files import write_json
from mirnet_core.networks.ensemble import predict_outcome
from mirnet_core.training.curves import Curve, write_curves
from mirnet_core.training.specialist_settings import SpecialistSettings, TtaSettings
from mirnet_core.training.specialists import specialise
from stages.support import paths
from stages.support.fitting import load_inputs
from stages.support.resuming import checkpoints
from stages.support.running import read_params, run


def main() -> None:
    with checkpoints() as folder:
        finish_runs(folder)


def finish_runs(folder: Path) -> None:
    settings, decide, tta = read_params(SpecialistSettings), read_params(DecideSettings), read_params(TtaSettings)
    recipe, examples, runs = load_inputs(folder)
    curves: dict[str, Curve] = {}
    for number, each in enumerate(runs, 1):
        print(f"Run {number} of {len(runs)}: {each.name}", flush=True)
        result = specialise(paths.CLASSIFIERS / each.name, recipe, examples, each, settings, decide, tta.views)
        result.model.save(paths.SPECIALISTS / each.name)
        write_json(paths.SPECIALISTS / each.name / "choice.json", {"specialists": result.choices})
        curves |= {f"{each.name} {name}": curve for name, curve in result.curves.items()}
        rows = each.fold.score
        outcome = predict_outcome([result.model], examples.schema, examples.packed(), rows, examples.usable[rows])
        outcome.save(paths.VALIDATION / f"{each.name}.npz")
    write_curves(paths.CURVES / "specialists.csv", curves)


if __name__ == "__main__":
    run(main)
