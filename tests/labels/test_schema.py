"""Schemas as users type them."""

import itertools
import random

import pytest

from mirnet_core.errors import MirnetError
from mirnet_core.files import write_json
from mirnet_core.labels.schema import BUILT_IN, Rules, Schema

GROUPS = "groups: {s: [a, b, c, d], g: {exclusive: true, labels: [x, y]}}\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "schema.yaml").write_bytes(text.encode(encoding))
        return Schema.load(tmp_path / "schema.yaml")

    return load


def test_tongueatlas_has_the_published_columns_and_rules():
    schema = Schema.load(BUILT_IN / "tongueatlas.yaml")
    assert [" ".join(label.zh for label in group.labels.values()) for group in schema.groups.values()] == [
        "淡白舌 淡红舌 鲜红舌 绛红舌 青紫舌",
        "嫩舌 老舌 瘦舌 胖舌 点刺舌 裂纹舌 齿痕舌",
        "无苔 剥落苔 薄苔 厚苔 润苔 燥苔 腐腻苔",
        "白苔 黄苔 灰黑苔",
    ]
    assert (len(schema.exclusions), len(schema.rules.related)) == (4 + 9, 5)
    assert not any(group.exclusive for group in schema.groups.values())


@pytest.mark.parametrize(
    "text",
    [
        "groups:\n  s:\n    labels:\n      a:\n      b: Bee\n",
        "groups: {s: {labels: [a, b: Bee]}}\nrules:\n",
        "groups: {s: [a, {b: {name: Bee}}]}\nrules:\n  excludes:\n",
        "\ufeffgroups:\r\n  - s:\r\n    - ' a '\r\n    - b: Bee\r\n",
    ],
)
def test_short_forms_read_as_the_long_one(load, text):
    assert load(text) == load("groups: {s: {labels: {a: {}, b: {name: Bee}}}}")


def test_keys_that_look_like_numbers_or_booleans_are_words(load):
    schema = load("groups: {1: [0, 2], wet: {labels: {true: , false: , no: , none: }}}")
    assert schema.ids == ("1.0", "1.2", "wet.true", "wet.false", "wet.no", "wet.none")


def test_a_rule_between_numbered_labels_is_not_read_as_decimals(load):
    schema = load("groups: {1: [1, 2, 10]}\nrules: {excludes: [['1.10', '1.2']]}")
    assert schema.exclusions == [(1, 2)]
    with pytest.raises(MirnetError, match="in quotes"):
        load("groups: {1: [1, 2, 10]}\nrules: {excludes: [[1.10, 1.2]]}")


def test_a_repeated_rule_counts_once(load):
    rules = load(GROUPS + "rules: {excludes: [[s.a, s.b], [s.b, s.a]], implies: [[s.c, s.d], [s.d, s.c]]}").rules
    assert (len(rules.excludes), len(rules.implies)) == (1, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            GROUPS + "rules: {implies: [[s.a, g.xx]]}",
            'rules.implies names an unknown label, "g.xx". Did you mean "g.x"?',
        ),
        (GROUPS + "rules: {related: [[s.a, y]]}", "Write it with its group: g.y."),
        (GROUPS + "rules: {exclude: []}", 'Did you mean "excludes"?'),
        (GROUPS + "rules: {excludes: [s.a, s.b]}", "two different labels"),
        (GROUPS + "rules: {excludes: [[s.a, s.a]]}", "two different labels"),
        (GROUPS + "rules: {together: [[s.a, s.b, s.c]]}", "two different labels"),
        (GROUPS + "rules: {related: [[g.x, g.y]]}", "g.x and g.y are related, yet exclude each other"),
        ("groups: {a.b: [c]}", 'the key "a.b" has a dot'),
        ("groups: {grade: [1, 1.5]}", 'the key "1.5" has a dot'),
        ("groups: {s: [1, '1']}", 'the label "1" is listed twice'),
        ("groups: {s: [a, null]}", "needs a word as its key"),
        ("groups: {s: {labels: a b}}", "one label a line"),
        ("groups: {s: []}", "groups.s.labels"),
        ("format: 2\nunheard_of: 1", "format 2 is newer"),
        (f"groups: {{s: {list(range(501))}}}", "501 labels are over the limit of 500"),
        (f"groups: {{s: {list(range(300))}, t: {list(range(300))}}}", "600 labels are over the limit of 500"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_gets_one_line_naming_the_file_and_the_cause(load, text, message):
    with pytest.raises(MirnetError, match=r"^\S*schema.yaml[^\n]*$") as error:
        load(text)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("rules", "outcome", "named"),
    [
        (
            "{implies: [[s.a, s.b], [s.d, s.c], [s.b, s.c]], excludes: [[s.a, s.c], [s.d, g.x]]}",
            "s.a can never be true",
            {"s.a implies s.b", "s.b implies s.c", "s.a excludes s.c"},
        ),
        (
            "{excludes: [[s.a, g.x], [s.a, s.b], [s.a, g.y]]}",
            "s.a can never be true",
            {"g has exactly one true label", "s.a excludes g.x", "s.a excludes g.y"},
        ),
        (
            "{together: [[g.x, g.y]], implies: [[s.a, g.x]]}",
            "no set of labels satisfies them",
            {"g has exactly one true label", "g.x goes together with g.y"},
        ),
    ],
)
def test_a_contradiction_names_its_own_rules_and_no_others(load, rules, outcome, named):
    with pytest.raises(MirnetError) as error:
        load(f"{GROUPS}rules: {rules}")
    listed = str(error.value).split(f"{outcome}: ")[1].removesuffix(". Change or remove one.")
    assert set(listed.split("; ")) == named


@pytest.mark.parametrize(("count", "message"), [(900, "need over 5,000 cases"), (5001, "over the limit of 5,000")])
def test_rules_past_a_limit_are_refused(count, message):
    pairs = random.Random(0).sample(list(itertools.combinations(range(200), 2)), count)
    written = {"groups": {"s": list(range(200))}, "rules": {"excludes": [(f"s.{a}", f"s.{b}") for a, b in pairs]}}
    with pytest.raises(MirnetError, match=message):
        Schema.parse(written, "schema.yaml")


def test_a_json_dump_loads_as_the_same_schema(tmp_path):
    schema = Schema.load(BUILT_IN / "tongueatlas.yaml")
    write_json(tmp_path / "schema.json", schema.model_dump())
    assert Schema.load(tmp_path / "schema.json") == schema


def test_renaming_changes_nothing_that_fitting_reads(load):
    assert load("name: N\ngroups: {s: [a: One]}").without_names() == load("groups: {s: [a]}")


def test_a_copy_follows_its_own_rules(load):
    schema = load("groups: {s: [a, b]}\nrules: {excludes: [[s.a, s.b]]}")
    assert schema.exclusions == [(0, 1)]
    assert schema.model_copy(update={"rules": Rules()}).exclusions == []
