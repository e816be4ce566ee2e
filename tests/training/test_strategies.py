from dataclasses import replace
from math import exp, log

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.metrics import average_precision_score
from torch.testing import assert_close

from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.postprocess import DecideSettings, PostProcessor
from mirnet_core.training.finetuning import new_classifier, train_classifier
from mirnet_core.training.strategies import pseudo_labels as module
from mirnet_core.training.strategies.distillation import distillation_loss
from mirnet_core.training.strategies.pseudo_labels import PseudoLabels, pseudo_labels
from mirnet_core.training.strategies.supcon import Contrast, SupCon, supcon_loss
from tests.training import toys
from tests.training.test_finetuning import logits
from tests.training.test_losses import sample
from tests.training.toys import RUN, SCHEMA, changed, weights

DATA = toys.data()


def test_a_student_learns_from_its_teacher_alone(tmp_path):
    teacher = np.where(DATA.truth == 1, 8, -8).astype(np.float32)
    unlabelled = DATA.truth.copy()
    unlabelled[RUN.fold.train] = -1
    config = toys.config(
        tmp_path, train={"epochs": 15, "layer_decay": 1}, augment={"mix": 0.3}, strategies={"teacher": "any"}
    )
    student, _ = train_classifier(config, replace(DATA, truth=unlabelled, teacher=teacher), RUN)
    assert average_precision_score(DATA.truth[RUN.fold.score], logits(student)) > 0.85


def test_distillation_is_the_softened_divergence_where_the_teacher_answers():
    logits, teacher = torch.tensor([[2.0, 1.0]], requires_grad=True), torch.tensor([[-4.0, torch.nan]])
    sides = (torch.distributions.Bernoulli(logits=torch.tensor(value / 4)) for value in (-4.0, 2.0))
    loss = distillation_loss(logits, teacher, 4)
    assert_close(loss, 16 * torch.distributions.kl_divergence(*sides))
    assert torch.autograd.grad(loss, logits)[0][0, 1] == 0


def test_supcon_matches_the_published_formula_on_single_labels():
    embeddings, classes = F.normalize(sample()[0][:6]), [0, 0, 0, 1, 1, 1]
    similar = (embeddings @ embeddings.T / 0.07).double().exp()
    terms = [
        -log(similar[i, p] / sum(similar[i, a] for a in range(6) if a != i)) / 2
        for i in range(6)
        for p in range(6)
        if p != i and classes[p] == classes[i]
    ]
    assert supcon_loss(embeddings, F.one_hot(torch.tensor(classes))).item() == pytest.approx(sum(terms) / 6, rel=1e-4)


def test_supcon_weighs_a_pair_by_the_overlap_of_its_labels():
    embeddings, truth = torch.tensor([[1.0, 0], [0.96, 0.28], [0.8, 0.6]]), torch.tensor([[1, 1], [1, 1], [1, 0]])
    ab, ac, bc = (exp(cosine / 0.07) for cosine in (0.96, 0.8, 0.936))
    # The first two share both labels, and each shares one of two with the third.
    first = -(log(ab / (ab + ac)) + 0.5 * log(ac / (ab + ac))) / 1.5
    second = -(log(ab / (ab + bc)) + 0.5 * log(bc / (ab + bc))) / 1.5
    third = -(log(ac / (ac + bc)) + log(bc / (ac + bc))) / 2
    assert supcon_loss(embeddings, truth).item() == pytest.approx((first + second + third) / 3, rel=1e-4)


def test_supcon_takes_an_unknown_label_for_no_disagreement():
    embeddings = sample()[0][:3]
    unknown, agreeing = torch.tensor([[1, 1], [1, 1], [1, -1]]), torch.ones(3, 2).long()
    assert_close(supcon_loss(embeddings, unknown), supcon_loss(embeddings, agreeing))


def test_supcon_pairs_each_crops_two_views_with_its_own_labels(tmp_path):
    config = toys.config(tmp_path, augment={"mirror": False})
    objective = Contrast(new_classifier(config, DATA, RUN).backbone, config.augment)
    objective.projection = torch.nn.Identity()
    objective.backbone.forward = lambda images: images[:, None, :2, 0, 0]
    pixels = torch.tensor([[255, 0, 0], [255, 64, 0]], dtype=torch.uint8).view(2, 1, 1, 3)
    # A view has one positive, its twin at cosine 1, and two negatives.
    apart = exp((255 / np.hypot(255, 64) - 1) / 0.07)
    assert objective({"pixels": pixels, "truth": torch.eye(2).long()}).item() == pytest.approx(log(1 + 2 * apart), 1e-4)


def contrasted(folder, **train):
    """The backbone before and after SupCon alone."""
    config = toys.config(folder, strategies={"supcon_epochs": 8}, train={"layer_decay": 1} | train)
    model = new_classifier(config, DATA, RUN)
    before = new_classifier(config, DATA, RUN).backbone
    SupCon(config.strategies).before(model, config, DATA, RUN)
    return before, model.backbone.cpu()


def test_supcon_draws_photos_with_the_same_labels_together(tmp_path):
    def distance_within_over_between(backbone):
        features = backbone(torch.tensor(DATA.crops[:72]).permute(0, 3, 1, 2) / 255)[:, 0]
        same = (DATA.truth[:72, None] == DATA.truth[:72]).all(2)
        distances = torch.cdist(features, features).detach().numpy()
        return distances[same].mean() / distances[~same].mean()

    before, after = map(distance_within_over_between, contrasted(tmp_path))
    assert after < 0.8 * before


def test_supcon_leaves_frozen_stages_as_they_are(tmp_path):
    moved = changed(*(weights(backbone.network) for backbone in contrasted(tmp_path, frozen_stages=1)))
    assert moved
    assert all(name.startswith(("blocks.1.", "norm.")) for name in moved)


def test_supcon_under_lora_makes_low_rank_updates_alone(tmp_path):
    before, after = (weights(backbone.network) for backbone in contrasted(tmp_path, lora_rank=2))
    layers = {f"blocks.{block}.{layer}.weight" for block in (0, 1) for layer in ("attn.qkv", "mlp.fc1", "mlp.fc2")}
    assert changed(before, after) == layers
    assert {int(torch.linalg.matrix_rank(after[name] - before[name], rtol=0.02)) for name in layers} <= {1, 2}


def test_pseudo_labels_join_the_training_rows_of_unlabelled_photos_with_a_tongue(tmp_path, monkeypatch):
    config, taught = toys.config(tmp_path, strategies={"pseudo_labels": True}), []
    model, usable = new_classifier(config, DATA, RUN), np.arange(80) != 79
    clusters = np.array([*range(77), 0, 50, 79])  # photo 77 is of a training subject, and 78 of a validation subject
    model.logits_of = lambda batch: torch.tensor([[1.0, -1, -0.5, 0.5, -2]]).repeat(len(batch["truth"]), 1)
    # Calibration doubles each logit, and a confidence of .85 is a logit of 1.73.
    plain = PostProcessor.fit(np.zeros((2, 5)), DATA.truth[:2], SCHEMA, DecideSettings(calibrate=False))
    monkeypatch.setattr(module, "assess", lambda *_: (plain.model_copy(update={"slopes": (2.0,) * 5}), None))
    monkeypatch.setattr(
        module, "finetune", lambda model, config, data, run: taught.extend([data.truth, run.fold]) or []
    )
    PseudoLabels(config.strategies).after(model, config, replace(DATA, usable=usable, clusters=clusters), RUN)

    truth, fold = taught
    assert fold.train.tolist() == [*range(48), *range(72, 78)]
    assert truth[72:].tolist() == 6 * [[1, 0, -1, -1, 0]] + 2 * [5 * [-1]]
    assert (truth[:72] == DATA.truth[:72]).all()
    assert (DATA.truth[72:] == -1).all()
    with pytest.raises(MirnetError, match="no unlabelled photo with a tongue"):
        PseudoLabels(config.strategies).after(model, config, replace(DATA, usable=np.arange(80) < 72), RUN)


def test_each_strategy_that_is_on_adds_its_phase_in_order(tmp_path):
    strategies = {"curriculum_epochs": 3, "pseudo_labels": True, "supcon_epochs": 1}
    _, curves = train_classifier(toys.config(tmp_path, strategies=strategies), DATA, RUN)
    epochs = [(name.removeprefix("fold0-seed0").strip(), len(curve)) for name, curve in curves.items()]
    assert epochs == [("supcon", 1), ("", 2), ("pseudo-labels", 2), ("curriculum", 3)]


def test_doubtful_pseudo_labels_stay_unknown():
    assert pseudo_labels(np.array([[0.9, 0.84, 0.2, 0.1]]), 0.85).tolist() == [[1, -1, -1, 0]]


def test_the_curriculum_leaves_the_other_groups_queries_in_a_graph_head(tmp_path):
    strategies = {"curriculum_epochs": 2, "curriculum_groups": 1}
    configs = (toys.config(tmp_path, head={"kind": "graph"}, strategies=each) for each in ({}, strategies))
    before, after = (train_classifier(config, DATA, RUN)[0].head.nodes.queries for config in configs)
    assert (before != after).any(1).nonzero().ravel().tolist() in SCHEMA.columns.values()


def test_the_curriculum_moves_only_one_weak_groups_own_weights(tmp_path):
    plain, _ = train_classifier(toys.config(tmp_path), DATA, RUN)
    config = toys.config(tmp_path, strategies={"curriculum_epochs": 2, "curriculum_groups": 1})
    focused, _ = train_classifier(config, DATA, RUN)
    assert changed(weights(plain), weights(focused)) == {"head.bias", "head.output.weight"}
    assert np.flatnonzero((logits(plain) != logits(focused)).any(0)).tolist() in SCHEMA.columns.values()
