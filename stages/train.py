"""Fine-tune a classifier for each fold and seed."""

from mirnet_core.files import write_json
from mirnet_core.networks.provenance import training_environment
from mirnet_core.training.curves import write_curves
from mirnet_core.training.finetuning import finetune, new_classifier
from stages import paths
from stages.fitting import load_inputs
from stages.running import run


def main() -> None:
    recipe, examples, runs = load_inputs()
    curves = {}
    for number, each in enumerate(runs, 1):
        print(f"Run {number} of {len(runs)}: {each.name}", flush=True)
        classifier = new_classifier(recipe, examples, each)
        curves[each.name] = finetune(classifier, recipe, examples, each)
        classifier.save(paths.CLASSIFIERS / each.name)
    write_curves(paths.CURVES / "train.csv", curves)
    provenance = {
        "backbone": recipe.backbone.name,
        "head": recipe.head.kind,
        "loss": recipe.loss,
        "training photos": str(len(runs[0].fold.train)),
        "seeds": ", ".join(map(str, recipe.train.seeds)),
    }
    write_json(paths.RUNS, {"runs": [each.name for each in runs], "provenance": provenance | training_environment()})


if __name__ == "__main__":
    run(main)
