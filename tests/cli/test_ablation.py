import pytest

from mirnet_core.errors import MirnetError
from mirnet_core.experiments.parts import fit_to_study
from mirnet_core.experiments.plan import PLANS, Plan, with_every_bundle
from mirnet_core.params.nesting import flattened, merged, nested
from mirnet_core.params.recipe import load_recipe
from mirnet_core.settings import read_yaml
from tools.sync import ROOT

DEFAULTS = read_yaml(ROOT / "params.yaml")  # its schema has no exclusive group
ALL_EXCLUSIVE = {"schema": "mirnet_core/labels/schemas/tonguexpert.yaml"}
ALL_SOFTMAX = ALL_EXCLUSIVE | {"head.softmax": True}
FIXED_PLANS = [path.stem for path in sorted(PLANS.glob("*.yaml")) if path.stem != "parts"]
IDLE = {
    ("study-training", "tongueatlas"): ["BCE on sigmoids", "no LDAM"],  # they have no softmax
    ("study-training", "tonguedx"): ["BCE on sigmoids", "no LDAM"],
    ("mirnet", "tonguedx"): ["no rules"],  # it has none
    ("frozen", "tonguedx"): ["no rule penalty"],
}


@pytest.fixture(autouse=True)
def in_the_study(monkeypatch):
    monkeypatch.chdir(ROOT)


def settings(base, **variants):
    return Plan(base={"split.folds": 3} | base, variants=variants).settings(DEFAULTS, "plan.yaml")


@pytest.mark.parametrize("schema", ["tongueatlas", "tonguedx", "tonguexpert"])
@pytest.mark.parametrize("name", FIXED_PLANS)
def test_a_built_in_plan_runs_every_variant_that_the_schema_gives_a_meaning(name, schema, capsys):
    plan, path = Plan.find(name)
    result = plan.settings(DEFAULTS | {"schema": f"mirnet_core/labels/schemas/{schema}.yaml"}, path)
    left_out = IDLE.get((name, schema), [])
    assert list(result) == ["base", *(variant for variant in plan.variants if variant not in left_out)]
    warnings = capsys.readouterr().err.splitlines()
    assert [line.partition("variant ")[2].partition(": left out")[0] for line in warnings] == left_out


@pytest.mark.parametrize(
    ("base", "variant", "message"),
    [
        ({}, {"loss": "asl"}, "the base already"),
        ({}, {"split": {"seed": 1}}, "other folds"),
        ({}, {"train.epocs": 1}, 'variant x, train: unknown key "epocs"'),
    ],
)
def test_a_plan_that_cannot_give_a_fair_table_is_refused(base, variant, message):
    with pytest.raises(MirnetError, match=message):
        settings(base, x=variant)


@pytest.mark.parametrize(
    ("base", "variant", "reason"),
    [
        ({}, {"strategies.temperature": 2}, "strategies.temperature has no effect, because strategies.teacher is not"),
        ({"objective.focal_gamma": 3}, {"objective.focal_gamma": 2}, "focal_gamma has no effect, because loss is asl"),
        ({"head.kind": "mlp"}, {"graph.percentile": 50, "head.width": 8}, "percentile has no effect.*width has no"),
        ({}, {"head.softmax": True, "objective.class_weights": 1}, "the schema has no exclusive group"),
        ({"head.softmax": True}, {"head.softmax": False}, "the schema has no exclusive group"),
        (ALL_SOFTMAX, {"loss": "bce"}, "loss has no effect, because head.softmax is true"),
        (ALL_SOFTMAX, {"loss": "focal", "objective.focal_gamma": 3}, "every group is exclusive"),
        (ALL_SOFTMAX, {"objective.asl_margin": 0}, "asl_margin has no effect, because head.softmax is true"),
        ({}, {"report.photos": False}, "report.photos has no effect"),
    ],
)
def test_a_variant_that_would_equal_the_base_is_refused_with_the_reason(base, variant, reason):
    with pytest.raises(MirnetError, match=f"variant x: .*{reason}"):
        settings(base, x=variant)


@pytest.mark.parametrize(
    ("base", "variant"),
    [
        ({"pretrain.epochs": 3}, {"pretrain.enabled": False}),
        ({"head.width": 8}, {"head.kind": "mlp"}),
        ({"objective.focal_gamma": 3}, {"loss": "focal"}),
        ({}, {"loss": "focal", "objective.focal_gamma": 3}),
        (ALL_SOFTMAX, {"loss": "bce", "head.softmax": False}),
        (ALL_SOFTMAX, {"objective.smoothing": 0.1}),
    ],
)
def test_a_meaningful_variant_passes_in_silence(base, variant, capsys):
    assert list(settings(base, x=variant)) == ["base", "x"]
    assert not capsys.readouterr().err


@pytest.mark.parametrize("segmenter", [{"model": "none"}, {"from_bundle": "other"}])
@pytest.mark.parametrize("name", FIXED_PLANS)
def test_a_built_in_plan_keeps_the_segmenter_that_the_data_decided(name, segmenter):
    plan, path = Plan.find(name)
    current = DEFAULTS | {"segmenter": DEFAULTS["segmenter"] | segmenter}
    assert all(values["segmenter"] == current["segmenter"] for values in plan.settings(current, path).values())


def test_a_variant_with_its_own_recipe_keeps_the_bases_folds_and_segmenter():
    values = settings({"segmenter.steps": 7}, x={"recipe": "yolo12-cls", "train.epochs": 3})["x"]
    assert (values["split"]["folds"], values["segmenter"]["steps"], values["segmenter"]["size"]) == (3, 7, 64)
    assert (values["backbone"]["name"], values["loss"], values["train"]["epochs"]) == ("yolo12n-cls", "plain-bce", 3)


def test_idle_settings_that_the_plan_sets_are_warned_of_once(capsys):
    idle = {"augment.cutmix": 0.5}
    settings({"train.lora_alpha": 8}, x=idle | {"loss": "bce"}, y=idle | {"loss": "focal"})
    assert capsys.readouterr().err.splitlines() == [
        "Warning: plan.yaml: train.lora_alpha has no effect, because train.lora_rank is 0.",
        "Warning: plan.yaml: augment.cutmix has no effect, because augment.mix is 0.",
    ]


def test_an_idle_variant_beside_a_meaningful_one_is_left_out_with_a_warning(capsys):
    assert list(settings({}, x={"strategies.temperature": 2}, y={"loss": "bce"})) == ["base", "y"]
    assert "variant x: left out" in capsys.readouterr().err


def test_the_photos_are_divided_with_the_bundle_that_any_variant_learns_from():
    taught = settings({}, x={"loss": "bce"}, y={"strategies.teacher": "a"})
    assert with_every_bundle(taught) == taught["y"]
    with pytest.raises(MirnetError, match=r"different bundles \(a, b\)"):
        settings({}, x={"strategies.teacher": "a"}, y={"strategies.teacher": "b"})


def parts(changes):
    """What each variant of `parts` changes in a study with these settings, and the remarks on those that are off."""
    current = merged(DEFAULTS, nested(changes))
    plan, path = Plan.find("parts")
    plan, remarks = fit_to_study(plan, current, ROOT)
    base, *variants = plan.settings(current, path).items()
    assert base[1] == current
    before = dict(flattened(current))
    return {name: {k: v for k, v in flattened(values) if v != before[k]} for name, values in variants}, remarks


def test_each_part_is_taken_away_alone(capsys):
    changes, remarks = parts(ALL_EXCLUSIVE | {"specialists.colour": True})
    resnet, postprocessed = changes.pop("plain ResNet-18"), changes.pop("ResNet-18 with post-processing")
    assert postprocessed == {key: resnet[key] for key in resnet if not key.startswith(("decide", "specialists.colour"))}
    assert changes == {
        "without pretraining": {"pretrain.enabled": False},
        "without the graph": {"head.kind": "queries"},
        "without rules": {"objective.rules": 0, "graph.edits": False, "decide.rules": False},
        "without specialists": {"specialists.count": 0},
        "without the colour vote": {"specialists.colour": False},
    }
    plain = {"backbone.name": "resnet18.a1_in1k", "crop.size": 224, "head.kind": "linear", "head.softmax": True}
    assert resnet.items() >= (plain | {"specialists.colour": False, "decide.calibrate": False}).items()
    assert not [key for key in resnet if key.startswith(("segmenter", "split", "train.epochs"))]
    assert (remarks, capsys.readouterr().err) == ([], "")


@pytest.mark.parametrize("recipe", ["cpu", "few-labels"])
def test_the_plain_resnet_takes_nothing_but_the_epochs_from_a_laptops_recipe(recipe, capsys):
    study = merged(DEFAULTS | ALL_EXCLUSIVE, load_recipe(recipe))
    plan, path = Plan.find("parts")
    own, usual = (
        fit_to_study(plan, current, ROOT)[0].settings(current, path)["plain ResNet-18"]
        for current in (study, DEFAULTS | ALL_EXCLUSIVE)
    )
    changes = {"train": {"epochs": max(6, study["train"]["epochs"])}, "segmenter": study["segmenter"]}
    assert own == merged(usual, changes)
    assert not capsys.readouterr().err


def test_a_part_that_is_off_is_said_to_be_off_and_shared_nodes_meet_an_mlp():
    study = {"schema": "mirnet_core/labels/schemas/tonguedx.yaml", "specialists.count": 0, "head.nodes": "shared"}
    changes, remarks = parts(study | {"specialists.colour": False})
    assert list(changes) == [
        "without pretraining",
        "without the graph",
        "plain ResNet-18",
        "ResNet-18 with post-processing",
    ]
    assert changes["without the graph"] == {"head.kind": "mlp"}
    assert [remark.split('"')[1] for remark in remarks if " off" in remark] == [
        "without specialists",
        "without the colour vote",
        "without rules",
    ]


def test_a_wrong_name_gets_the_list_of_plans():
    with pytest.raises(MirnetError, match=r'Did you mean "parts"\?\n.*\n  parts +What each part(.|\n)*study-training'):
        Plan.find("prats")
