"""Choose each run's ensemble, fit its calibration and thresholds, and predict its validation photos."""

from mirnet_core.evaluation.postprocess import DecideSettings
from mirnet_core.networks.devices import on_device
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.training.selection import Candidates, load_specialists, save_selection
from mirnet_core.training.specialist_settings import SpecialistSettings, TtaSettings
from stages.support import paths
from stages.support.fitting import load_data
from stages.support.running import read_params, run
from stages.support.unlabelled import needs_labels


def main() -> None:
    settings, decide, tta = read_params(SpecialistSettings), read_params(DecideSettings), read_params(TtaSettings)
    data, runs = load_data()
    candidates = []
    for each in runs:
        base = on_device(MIRNet.load(paths.CLASSIFIERS / each.name))
        specialists = load_specialists(paths.TRAINED_SPECIALISTS / each.name) if settings.count else []
        candidates.append(Candidates(base, specialists, data, each, settings, tta.views))
    for own in candidates:
        name, selection = own.run.name, own.select(candidates, decide)
        save_selection(selection, paths.TRAINED_SPECIALISTS / name, paths.SPECIALISTS / name)
        own.outcome(selection, decide).save(paths.VALIDATION / f"{name}.npz")


if __name__ == "__main__":
    run(needs_labels(main))
