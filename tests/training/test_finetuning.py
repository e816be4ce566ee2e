from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score

from mirnet_core.evaluation.postprocess import DecideSettings
from mirnet_core.networks.classifier import Classifier
from mirnet_core.networks.devices import map_rows
from mirnet_core.networks.ensemble import RunModel
from mirnet_core.training import finetuning, specialists
from mirnet_core.training.finetuning import finetune, new_classifier, parameter_groups
from mirnet_core.training.specialist_settings import SpecialistSettings
from mirnet_core.training.strategies import pseudo_labels, train_classifier
from mirnet_core.training.weakness import weakest_groups, weakest_labels
from tests.training import toys
from tests.training.toys import RUN, SCHEMA, changed, weights

EXAMPLES = toys.examples()


def logits(classifier):
    return map_rows(classifier.eval(), EXAMPLES.packed(), RUN.fold.score, "")


@pytest.mark.parametrize(
    "sections",
    [
        {"head": {"kind": "graph"}},
        {"head": {"kind": "graph", "nodes": "shared", "softmax": True}},
        {"head": {"kind": "regions"}, "loss": "focal"},
        {"head": {"softmax": True, "cosine": True}, "objective": {"ldam": 0.1, "class_weights": 0.5}, "loss": "bce"},
        {"augment": {"mix": 0.5}, "strategies": {"supcon_epochs": 1, "pseudo_labels": True}},
    ],
    ids=["graph", "shared-softmax", "regions", "ldam", "strategies"],
)
def test_a_classifier_learns_the_toy_task_and_survives_saving(sections, tmp_path):
    recipe = toys.recipe(tmp_path, train={"epochs": 15, "layer_decay": 1}, **sections)
    classifier, _ = train_classifier(recipe, EXAMPLES, RUN)
    assert average_precision_score(EXAMPLES.truth[RUN.fold.score], logits(classifier)) > 0.85
    classifier.save(tmp_path / "saved")
    np.testing.assert_array_equal(logits(Classifier.load(tmp_path / "saved")), logits(classifier))


def test_each_lower_layer_learns_more_slowly(tmp_path):
    recipe = toys.recipe(tmp_path, train={"layer_decay": 0.5})
    classifier = new_classifier(recipe, EXAMPLES, RUN)
    groups = parameter_groups(classifier, recipe.train)
    scales = {parameter: group.get("lr_scale", 1) for group in groups for parameter in group["params"]}
    vit = classifier.backbone.network
    layers = vit.patch_embed.proj, vit.blocks[0].mlp.fc1, vit.blocks[1].mlp.fc1, vit.norm, classifier.head
    assert [scales[layer.bias] for layer in layers] == [0.25, 0.5, 1, 1, 1]
    assert set(scales) == set(classifier.parameters())


def test_lora_changes_its_three_layers_by_a_low_rank_update_and_nothing_else(tmp_path):
    recipe = toys.recipe(tmp_path, train={"lora_rank": 2})
    classifier = new_classifier(recipe, EXAMPLES, RUN)
    before = weights(classifier.backbone.network)
    finetune(classifier, recipe, EXAMPLES, RUN)
    after = weights(classifier.backbone.network.cpu())
    assert set(after) == set(before)
    layers = {f"blocks.{block}.{layer}.weight" for block in (0, 1) for layer in ("attn.qkv", "mlp.fc1", "mlp.fc2")}
    assert changed(before, after) == layers
    assert {int(torch.linalg.matrix_rank(after[name] - before[name], rtol=0.02)) for name in layers} <= {1, 2}


def test_a_student_learns_from_its_teacher_alone(tmp_path):
    teacher = np.where(EXAMPLES.truth == 1, 8, -8).astype(np.float32)
    unlabelled = EXAMPLES.truth.copy()
    unlabelled[RUN.fold.train] = -1
    recipe = toys.recipe(tmp_path, train={"epochs": 15, "layer_decay": 1}, augment={"mix": 0.3})
    student, _ = train_classifier(recipe, replace(EXAMPLES, truth=unlabelled, teacher=teacher), RUN)
    assert average_precision_score(EXAMPLES.truth[RUN.fold.score], logits(student)) > 0.85


def test_a_mixed_crop_is_judged_by_its_own_and_its_partners_labels(tmp_path, monkeypatch):
    recipe = toys.recipe(tmp_path)
    monkeypatch.setattr(finetuning, "mix", lambda images, settings: (images, 0.75))
    classifier = new_classifier(recipe, EXAMPLES, RUN)
    classifier.head.forward = lambda features, colours: torch.tensor([[1.0], [10], [100]])
    objective = finetuning.Classification(classifier, lambda logits, truth: (logits * truth).sum(), recipe)
    batch = {"pixels": torch.zeros(3, 16, 16, 3), "colours": torch.zeros(3, 1), "truth": torch.eye(3)[:, :1]}
    # Only the first crop has the label, and the second crop is mixed with it.
    assert objective(batch) == 0.75 * 1 + 0.25 * 10


def test_doubtful_pseudo_labels_stay_unknown():
    assert pseudo_labels(np.array([[0.9, 0.84, 0.2, 0.1]]), 0.85).tolist() == [[1, -1, -1, 0]]


def test_the_curriculum_moves_only_one_weak_groups_own_weights(tmp_path):
    plain, _ = train_classifier(toys.recipe(tmp_path), EXAMPLES, RUN)
    recipe = toys.recipe(tmp_path, strategies={"curriculum_epochs": 2, "curriculum_groups": 1})
    focused, _ = train_classifier(recipe, EXAMPLES, RUN)
    assert changed(weights(plain), weights(focused)) == {"head.bias", "head.network.output.weight"}
    assert np.flatnonzero((logits(plain) != logits(focused)).any(0)).tolist() in SCHEMA.columns.values()


def test_the_weakest_groups_and_labels_are_chosen():
    f1 = np.array([0.9, 0.1, 0.8, 0.45, np.nan])
    assert [group.name for group in weakest_groups(f1, SCHEMA, 2, 1)] == ["mark", "hue"]
    assert [group.name for group in weakest_groups(f1, SCHEMA, 2, 0.5)] == ["mark"]
    (boost,) = weakest_labels(f1, SCHEMA, 1, 0.5)
    assert (boost.learns, boost.answers) == ((1, 3), (1,))


@pytest.fixture
def specialise(tmp_path):
    def run(base_epochs, **settings):
        recipe = toys.recipe(tmp_path, train={"epochs": base_epochs, "layer_decay": 1})
        train_classifier(recipe, EXAMPLES, RUN)[0].save(tmp_path / "base")
        settings = SpecialistSettings(**{"count": 1, "learning_rate": 0.01} | settings)
        return specialists.specialise(tmp_path / "base", recipe, EXAMPLES, RUN, settings, DecideSettings())

    return run


@pytest.mark.parametrize("retrain", ["head", "whole", "fresh"])
def test_a_specialist_that_helps_replaces_its_group_alone(specialise, retrain, tmp_path):
    result = specialise(1, retrain=retrain, epochs=15)
    (choice,) = result.choices
    assert choice["used"]
    assert choice["specialist_f1"] > choice["base_f1"]
    result.model.save(tmp_path / "run")
    alone, helped = RunModel.load(tmp_path / "base", tmp_path / "run").team.logits(EXAMPLES.packed(), RUN.fold.score)
    assert np.flatnonzero((alone != helped).any(0)).tolist() == SCHEMA.columns[choice["name"]]


@pytest.mark.parametrize("force", [False, True])
def test_a_worse_specialist_is_used_only_by_force(specialise, force):
    result = specialise(15, retrain="fresh", epochs=1, learning_rate=1e-6, force=force, by="average", count=2)
    assert all(choice["specialist_f1"] <= choice["base_f1"] for choice in result.choices[:1])
    assert len(result.model.team.specialists) == 2 * force
