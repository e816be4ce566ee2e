import numpy as np

from mirnet_core.labels.rules import broken_rules
from mirnet_core.labels.schema import Schema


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
