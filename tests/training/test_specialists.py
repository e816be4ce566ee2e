"""Specialists, colour votes, and the selection among them."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.ndimage import binary_erosion
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from mirnet_core.datasets.folds import Fold, Run
from mirnet_core.evaluation.postprocess import DecideSettings, PostProcessor
from mirnet_core.files import read_json
from mirnet_core.inference.export import to_onnx
from mirnet_core.networks.backbone_settings import BackboneSpec
from mirnet_core.networks.backbones import Backbone
from mirnet_core.networks.devices import map_rows, on_device
from mirnet_core.networks.ensemble import EnsembleSpec, RunModel, predict_outcome
from mirnet_core.networks.onnx import onnx_function
from mirnet_core.networks.transforms import to_unit
from mirnet_core.training.finetuning import new_classifier, train_classifier
from mirnet_core.training.selection import Candidates, colour_votes, load_specialists, save_selection
from mirnet_core.training.specialist_settings import Assignment, SpecialistSettings
from mirnet_core.training.specialists import by_group, by_groups, by_label, train_specialists
from tests.training import toys
from tests.training.toys import RUN, SCHEMA

DATA, SUBJECTS, DECIDE = toys.data(), np.arange(80) // 2, DecideSettings()


def test_the_weakest_groups_and_labels_are_chosen():
    f1 = np.array([0.9, 0.1, 0.8, 0.45, np.nan])
    assert [group.name for group in by_group(f1, SCHEMA, 2, 1)] == ["mark", "hue"]
    assert [group.name for group in by_group(f1, SCHEMA, 2, 0.5)] == ["mark"]
    assert [each.answers for each in by_groups(f1, SCHEMA, 2, 1)] == [(0, 1, 2, 3, 4)]
    (boost,) = by_label(f1, SCHEMA, 1, 0.5)
    assert (boost.learns, boost.answers) == ((1, 3), (1,))


@pytest.fixture
def specialise(tmp_path):
    def run(base_epochs, **settings):
        config = toys.config(tmp_path, train={"epochs": base_epochs, "layer_decay": 1})
        settings = SpecialistSettings(**{"count": 1, "learning_rate": 0.01} | settings)
        model = toys.decided(train_classifier(config, DATA, RUN)[0], config, DATA, settings, tmp_path)
        return model, read_json(tmp_path / "run/choice.json")["specialists"]

    return run


@pytest.mark.parametrize("retrain", ["head", "whole", "fresh"])
def test_a_specialist_that_helps_changes_its_group_alone(specialise, retrain, tmp_path):
    model, choices = specialise(1, retrain=retrain, epochs=15)
    (choice,) = choices
    assert choice["used"]
    assert choice["specialist_f1"] > choice["base_f1"]
    alone, helped = model.ensemble.predict(DATA.packed(), RUN.fold.score)[0]
    assert np.flatnonzero((alone != helped).any(0)).tolist() == SCHEMA.columns[choice["name"]]


@pytest.mark.parametrize("force", [False, True])
def test_a_worse_specialist_is_used_only_by_force(specialise, force):
    model, choices = specialise(15, retrain="fresh", epochs=1, learning_rate=1e-6, force=force, by="average", count=2)
    assert all(choice["specialist_f1"] <= choice["base_f1"] for choice in choices[:1])
    assert len(model.ensemble.specialists) == 2 * force


def test_a_specialists_share_blends_its_own_columns_and_a_stored_one_without_shares_replaces_them():
    base, other, colours = torch.zeros(1, 3), torch.tensor([[4.0, 6, 8]]), torch.zeros(1, 0)
    blended = EnsembleSpec(specialists=[[0, 2]], shares=[[0.5, 1]]).combine(base, [other], colours)
    assert blended.tolist() == [[2, 0, 8]]
    assert EnsembleSpec(specialists=[[1]]).combine(base, [other], colours).tolist() == [[0, 6, 0]]


def answered(base, specialists, run, data=DATA, subjects=SUBJECTS):
    candidates = Candidates(
        base, specialists, replace(data, clusters=subjects), run, SpecialistSettings(colour=True), 2
    )
    return candidates.outcome(candidates.select([], DECIDE), DECIDE)


def test_with_one_fold_no_photo_is_scored_by_choices_that_saw_it(tmp_path):
    """Each fifth of the subjects is answered as by the saved model of a run for which the rest choose."""
    config, settings = toys.config(tmp_path), SpecialistSettings(count=1, epochs=1, colour=True)
    base, rows = train_classifier(config, DATA, RUN)[0], RUN.fold.score
    inside = (SUBJECTS[rows] - SUBJECTS[rows[0]]) % 5 == 3
    toys.decided(base, config, DATA, settings, tmp_path)
    specialists = list(load_specialists(tmp_path / "trained"))
    apart = Run(Fold(0, RUN.fold.train, rows[~inside], rows[inside]), 0)
    selection = Candidates(base, specialists, DATA, apart, settings, views=2).select([], DECIDE)
    save_selection(selection, tmp_path / "trained", tmp_path / "apart")
    model = RunModel.load(tmp_path / "base", tmp_path / "apart")
    expected, _ = predict_outcome([model], SCHEMA, DATA.packed(), rows[inside], DATA.usable[rows[inside]])

    whole = answered(base, specialists, RUN)
    assert whole.rows.tolist() == rows.tolist()
    for name in ("probabilities", "decisions", "uncertain", "without_specialists"):
        np.testing.assert_allclose(getattr(whole, name)[inside], getattr(expected, name), atol=1e-3)


def test_one_validation_subject_is_scored_with_nothing_chosen(tmp_path):
    base = on_device(new_classifier(toys.config(tmp_path), DATA, RUN))
    decisions = answered(base, [], RUN, subjects=np.zeros(80, int)).decisions
    assert (decisions[:, :3] == DATA.truth[RUN.fold.score, :3]).all()


def test_a_fold_is_calibrated_on_the_other_folds_scoring_rows_and_never_on_its_own(tmp_path):
    base, rows = on_device(new_classifier(toys.config(tmp_path), DATA, RUN)), np.arange(48, 72)
    weak = [[(Assignment(name="", learns=columns, answers=columns), base)] for columns in ((0, 1, 2), (3, 4))]
    folds = [Fold(0, RUN.fold.train, rows[:4], rows[4:14]), Fold(1, RUN.fold.train, rows[4:8], rows[14:])]

    def intercepts(unknown):
        data = replace(DATA, truth=np.where(np.isin(np.arange(80), unknown)[:, None], -1, DATA.truth).astype(np.int8))
        runs = [
            Candidates(base, own, data, Run(fold, 0), SpecialistSettings())
            for fold, own in zip(folds, weak, strict=True)
        ]
        return runs[0].select(runs, DECIDE).spec.decider.intercepts

    both = np.r_[rows[:4], rows[14:]]
    logits = map_rows(base.logits_of, DATA.packed(), both, "")
    assert intercepts([]) == pytest.approx(
        PostProcessor.fit(logits, DATA.truth[both], SCHEMA, DECIDE).intercepts, abs=1e-3
    )
    assert intercepts(rows[4:14]) == intercepts([]) != intercepts(rows[14:])


def test_a_specialist_with_its_own_backbone_sees_its_own_size_and_rim(tmp_path, monkeypatch):
    monkeypatch.setattr("timm.models._builder.load_pretrained", lambda *arguments, **options: None)
    config, data = toys.config(tmp_path, train={"epochs": 1}), replace(toys.data(48), rim=0.1)
    train_classifier(config, data, RUN)[0].save(tmp_path / "base")
    own = {"backbone": "test_resnet.r160_in1k", "size": 32, "rim": 0.05}
    settings = SpecialistSettings(by="groups", retrain="fresh", epochs=1, **own)
    ((_, specialist, _),) = train_specialists(tmp_path / "base", config, data, RUN, settings)
    specialist.save(tmp_path / "own")
    # The tongue's 40 pixels have a rim of 4 on each side, and half of that goes.
    assert Backbone.load(tmp_path / "own").spec.model_dump(include={"name", "size", "shrink_to", "trim"}) == {
        "name": "test_resnet.r160_in1k",
        "size": 48,
        "shrink_to": 32,
        "trim": 2,
    }


def test_trimming_is_an_erosion_of_the_tongue():
    tongue = np.zeros((32, 32), bool)
    tongue[:20, 4:28] = tongue[10:30, 10:20] = True
    backbone, seen = Backbone(BackboneSpec(name="test_resnet", size=32, trim=2)).eval(), []
    backbone.network.conv1.register_forward_pre_hook(lambda layer, inputs: seen.extend(inputs))
    backbone(torch.tensor(tongue).float().expand(1, 3, -1, -1))
    assert ((seen[0][0, 0] > 0).numpy() == binary_erosion(tongue, np.ones((5, 5)))).all()


def test_votes_are_scikit_learns_log_odds():
    data = toys.data()
    truth, colours = data.truth[:72], data.colours[:72]
    votes = sum(vote.log_odds(torch.tensor(colours), 5) for vote in colour_votes(truth, colours, toys.SCHEMA))
    model, scaled = LogisticRegression(C=0.3, tol=1e-8), colours / np.sqrt(colours.var(0, float) + 0.005**2)
    hue = model.fit(scaled, truth[:, :3].argmax(1)).predict_proba(scaled)
    top = model.fit(scaled, truth[:, 3]).predict_proba(scaled)[:, 1:]
    assert votes[:, :4].numpy() == pytest.approx(logit(np.hstack([hue, top])), abs=0.01)


def test_a_statistic_that_hardly_varied_cannot_overturn_a_vote():
    data = toys.data()
    truth, colours = data.truth[:72], data.colours[:72]
    vote, *_ = colour_votes(truth, np.c_[colours, 1e-6 * truth[:, 0]], toys.SCHEMA)
    unusual = torch.tensor(np.c_[colours, np.full(72, 0.05)])
    assert (vote.log_odds(unusual, 5)[:, :3].argmax(1).numpy() == truth[:, :3].argmax(1)).all()


def test_colour_answers_where_an_untrained_network_cannot(tmp_path):
    data, config = toys.data(), toys.config(tmp_path)
    data = replace(data, crops=0 * data.crops)
    settings = SpecialistSettings(count=0, colour=True)
    model = toys.decided(on_device(new_classifier(config, data, RUN)), config, data, settings, tmp_path)
    alone, helped = model.predict(data.packed(), np.arange(72))[0]
    hues = data.truth[:72, :3].argmax(1)
    assert (helped[:, :3].argmax(1) == hues).all()
    assert (alone[:, :3].argmax(1) == hues).mean() < 0.6


def test_a_backbone_that_trims_and_shrinks_its_crops_exports_with_the_same_answers(tmp_path):
    backbone = Backbone(BackboneSpec(name="test_resnet", size=48, shrink_to=32, trim=2)).eval()
    images = to_unit(torch.tensor(toys.data(48).crops[:5])).contiguous()
    to_onnx(backbone, {"images": images[:2].numpy()}, ["tokens"], free_axes=1).save(tmp_path / "backbone.onnx")
    (tokens,) = onnx_function(tmp_path / "backbone.onnx")(images.numpy())
    np.testing.assert_allclose(tokens, backbone(images).detach(), atol=1e-4)
