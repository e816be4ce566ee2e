"""The decoder, the rule checks and the search for contradictions, against brute force."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mirnet_core.errors import MirnetError
from mirnet_core.labels.rules import broken_rules, count_violations, decode
from mirnet_core.labels.schema import BUILT_IN, Schema


@st.composite
def written_schemas(draw):
    shapes = draw(st.lists(st.tuples(st.integers(2, 3), st.booleans()), min_size=1, max_size=4))
    groups = {f"g{n}": {"labels": list("abc"[:size]), "exclusive": one} for n, (size, one) in enumerate(shapes)}
    pairs = st.sampled_from(list(itertools.combinations(ids_of(groups), 2)))
    rules = {
        kind: [pair[:: draw(st.sampled_from([1, -1]))] for pair in draw(st.lists(pairs, max_size=most, unique=True))]
        for kind, most in [("excludes", 4), ("implies", 3), ("together", 1)]
    }
    return {"groups": groups, "rules": rules}


def ids_of(groups):
    return [f"{key}.{label}" for key, group in groups.items() for label in group["labels"]]


def brute_force(written):
    """Every label set, and how many rules it breaks."""
    ids = ids_of(written["groups"])
    sets = np.array(list(itertools.product([False, True], repeat=len(ids))))
    true, rules = dict(zip(ids, sets.T, strict=True)), written["rules"]
    broken = [true[a] & true[b] for a, b in rules["excludes"]]
    broken += [true[a] > true[b] for a, b in rules["implies"]]
    broken += [true[a] != true[b] for a, b in rules["together"]]
    for key, group in written["groups"].items():
        if group["exclusive"]:
            broken.append(sum(true[f"{key}.{label}"] for label in group["labels"]) != 1)
    return sets, sum(broken, np.zeros(len(sets), int))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(written_schemas(), st.integers(0, 1000))
def test_a_schema_is_refused_or_decoded_as_brute_force_says(written, seed):
    sets, broken = brute_force(written)
    allowed = sets[broken == 0]
    if not allowed.any(0).all():
        with pytest.raises(MirnetError, match="can never be true" if len(allowed) else "no set of labels"):
            Schema.parse(written, "schema.yaml")
        return
    schema = Schema.parse(written, "schema.yaml")
    scores = np.random.default_rng(seed).normal(size=(40, sets.shape[1]))
    np.testing.assert_array_equal(decode(scores, schema), allowed[(scores @ allowed.T).argmax(1)])
    np.testing.assert_array_equal(count_violations(schema, sets), broken)


def test_a_label_without_rules_is_true_above_zero():
    schema = Schema(groups={"sign": ["a", "b", "c"]})
    assert decode(np.array([[0.1, 0.0, -0.1]]), schema).tolist() == [[True, False, False]]


def test_two_likely_labels_outweigh_the_likelier_one_that_excludes_them():
    schema = Schema.load(BUILT_IN / "tongueatlas.yaml")
    given_scores = {"coating.none": 3.0, "coating.thin": 2.0, "coating_color.white": 1.5, "coating.thick": 1.0}
    scores = np.array([[given_scores.get(label, -1.0) for label in schema.ids]])
    assert np.array(schema.ids)[decode(scores, schema)[0]].tolist() == ["coating.thin", "coating_color.white"]


def test_a_large_exclusive_group_gets_its_highest_score_even_if_negative():
    schema = Schema(groups={"kind": {"exclusive": True, "labels": list(range(500))}})
    scores = np.random.default_rng(0).normal(-9, 1, (50, 500)).astype(np.float32)
    np.testing.assert_array_equal(decode(scores, schema), scores == scores.max(1, keepdims=True))


def test_one_label_may_exclude_hundreds():
    rules = {"excludes": [("sign.0", f"sign.{n}") for n in range(1, 300)]}
    schema = Schema(groups={"sign": list(range(300))}, rules=rules)
    scores = np.full((2, 300), 0.01)
    scores[:, 0] = 2.9, 3.0
    assert decode(scores, schema).sum(1).tolist() == [299, 1]


def test_scores_that_are_not_finite_still_keep_the_rules():
    schema = Schema(
        groups={"g": {"exclusive": True, "labels": ["a", "b"]}, "h": ["c"]}, rules={"together": [("g.a", "h.c")]}
    )
    scores = np.array([[np.inf, 1, -np.inf], [-np.inf, -np.inf, 1], [np.nan] * 3])
    assert decode(scores, schema).tolist() == [[False, True, False], [True, False, True], [True, False, True]]
    assert np.isnan(scores[2]).all()


@pytest.mark.parametrize(("photos", "labels"), [(0, ["a", "b"]), (3, [])])
def test_no_photos_or_no_labels_give_an_empty_answer(photos, labels):
    schema = Schema(groups={"sign": labels} if labels else {})
    decisions = decode(np.zeros((photos, len(labels))), schema)
    assert decisions.shape == (photos, len(labels))
    assert count_violations(schema, decisions).tolist() == [0] * photos


def sentences(rows, exclusive=False, **rules):
    schema = Schema(groups={"s": {"exclusive": exclusive, "labels": ["a", "b", "c"]}}, rules=rules)
    return broken_rules(schema, np.array(rows, np.int8))


def test_each_broken_rule_gets_a_sentence():
    rules = {"excludes": [("s.a", "s.b")], "implies": [("s.a", "s.c")], "related": [("s.b", "s.c")]}
    assert sentences([[1, 1, 0], [0, 1, 0], [1, 0, 1]], **rules) == [
        ["s.a excludes s.b, but the row has both.", "s.a implies s.c, but the row has only s.a."],
        [],
        [],
    ]
    assert sentences([[0, 1, 0]], together=[("s.a", "s.b")]) == [
        ["s.a goes together with s.b, but the row has only s.b."]
    ]


def test_an_exclusive_group_needs_exactly_one_label():
    assert sentences([[1, -1, 1], [0, 0, 0], [0, 1, 0]], exclusive=True) == [
        ["s has exactly one true label, but the row has s.a and s.c."],
        ["s has exactly one true label, but the row has none."],
        [],
    ]


def test_unknown_values_break_nothing():
    rules = {"excludes": [("s.a", "s.b")], "together": [("s.a", "s.c")], "implies": [("s.a", "s.c")]}
    assert sentences([[1, -1, -1], [-1, 1, 0]], **rules) == [[], []]
    assert sentences([[0, 0, -1], [-1, -1, -1]], exclusive=True) == [[], []]
