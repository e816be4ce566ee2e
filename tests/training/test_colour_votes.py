from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from mirnet_core.evaluation.postprocess import DecideSettings
from mirnet_core.networks.ensemble import RunModel
from mirnet_core.training.finetuning import new_classifier
from mirnet_core.training.selection import colour_votes
from mirnet_core.training.specialist_settings import SpecialistSettings
from mirnet_core.training.specialists import specialise
from tests.training import toys


def test_votes_are_scikit_learns_log_odds_over_the_slopes():
    examples = toys.examples()
    truth, colours = examples.truth[:72], examples.colours[:72]
    votes = sum(vote.log_odds(torch.tensor(colours), 5) for vote in colour_votes(truth, colours, toys.SCHEMA, [2] * 5))
    model, scaled = LogisticRegression(C=0.3, tol=1e-8), colours / np.sqrt(colours.var(0, float) + 0.005**2)
    hue = model.fit(scaled, truth[:, :3].argmax(1)).predict_proba(scaled)
    top = model.fit(scaled, truth[:, 3]).predict_proba(scaled)[:, 1:]
    assert votes[:, :4].numpy() == pytest.approx(logit(np.hstack([hue, top])) / 2, abs=0.01)


def test_a_statistic_that_hardly_varied_cannot_overturn_a_vote():
    examples = toys.examples()
    truth, colours = examples.truth[:72], examples.colours[:72]
    vote, *_ = colour_votes(truth, np.c_[colours, 1e-6 * truth[:, 0]], toys.SCHEMA, [1] * 5)
    unusual = torch.tensor(np.c_[colours, np.full(72, 0.05)])
    assert (vote.log_odds(unusual, 5)[:, :3].argmax(1).numpy() == truth[:, :3].argmax(1)).all()


def test_colour_answers_where_an_untrained_network_cannot(tmp_path):
    examples, recipe = toys.examples(), toys.recipe(tmp_path)
    examples = replace(examples, crops=0 * examples.crops)
    new_classifier(recipe, examples, toys.RUN).save(tmp_path / "base")
    settings = SpecialistSettings(count=0, colour=True)
    specialise(tmp_path / "base", recipe, examples, toys.RUN, settings, DecideSettings()).model.save(tmp_path / "run")
    alone, helped = RunModel.load(tmp_path / "base", tmp_path / "run").probabilities(examples.packed(), np.arange(72))
    hues = examples.truth[:72, :3].argmax(1)
    assert (helped[:, :3].argmax(1) == hues).all()
    assert (alone[:, :3].argmax(1) == hues).mean() < 0.6
