"""Choose each run's ensemble, fit its calibration and thresholds, and predict its validation photos."""

from mirnet_core.datasets.catalogue import load_records
from mirnet_core.evaluation.postprocess import DecideSettings
from mirnet_core.files import write_json
from mirnet_core.networks.devices import on_device
from mirnet_core.networks.mirnet import MIRNet
from mirnet_core.training.selection import Candidates, load_specialists
from mirnet_core.training.specialist_settings import SpecialistSettings, TtaSettings
from stages.support import paths
from stages.support.fitting import load_data
from stages.support.running import read_params, run
from stages.support.unlabelled import needs_labels


def main() -> None:
    settings, decide, tta = read_params(SpecialistSettings), read_params(DecideSettings), read_params(TtaSettings)
    data, runs = load_data()
    subjects = load_records(paths.FIT_RECORDS)["cluster"].to_numpy()
    for each in runs:
        base = on_device(MIRNet.load(paths.CLASSIFIERS / each.name))
        specialists = load_specialists(paths.TRAINED_SPECIALISTS / each.name) if settings.count else []
        candidates = Candidates(base, specialists, data, each, settings, decide, tta.views)
        candidates.model.save(paths.SPECIALISTS / each.name)
        write_json(paths.SPECIALISTS / each.name / "choice.json", {"specialists": [*candidates.selection.choices()]})
        candidates.outcome(subjects).save(paths.VALIDATION / f"{each.name}.npz")


if __name__ == "__main__":
    run(needs_labels(main))
