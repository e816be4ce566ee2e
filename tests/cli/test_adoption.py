"""Keeping a variant of an ablation."""

from types import SimpleNamespace

import pytest

from mirnet_core.errors import MirnetError
from mirnet_core.experiments.ablation import Experiments, tables_output
from mirnet_core.experiments.adoption import AblationRecord, adopt_variant, experiment_of, find_variant
from mirnet_core.experiments.plan import Plan
from mirnet_core.experiments.results import EXPERIMENT_FILES
from mirnet_core.files import read_json, write_json
from mirnet_core.params.nesting import flattened
from mirnet_core.study.study import Study
from tools.sync import ROOT, default_params

VARIANTS = {"BCE": {"loss": "bce"}, "YOLO": {"recipe": "yolo12-cls"}, "frozen": {"backbone.frozen": True}}
PLAN = Plan(base={"split.folds": 2, "augment.mirror": False, "segmenter.steps": 7}, variants=VARIANTS)


@pytest.fixture
def study(tmp_path):
    text = default_params().replace("schema: ", f"schema: {ROOT.as_posix()}/")
    (tmp_path / "params.yaml").write_text(text, encoding="utf-8")
    return Study(tmp_path)


def changes_by(study, name):
    before = dict(flattened(study.params.read()))
    said = adopt_variant(study, PLAN, name)
    return {key: value for key, value in flattened(study.params.read()) if value != before[key]}, "\n".join(said)


def test_only_the_variants_own_settings_are_taken(study):
    changes, said = changes_by(study, "BCE")
    assert changes == {"loss": "bce"}
    assert "not taken: segmenter.steps: 7, augment.mirror: False." in said


def test_a_variant_with_a_recipe_keeps_the_studys_folds_and_segmenter(study):
    changes, _ = changes_by(study, "YOLO")
    assert changes["backbone.name"] == "yolo12n-cls"
    assert not [key for key in changes if key.startswith(("split", "segmenter"))]


def test_a_variant_that_needs_its_base_changes_nothing(study):
    before = study.params.path.read_bytes()
    with pytest.raises(MirnetError, match=r"Switch off augment.mirror.\n.*augment.mirror: False"):
        adopt_variant(study, PLAN, "frozen")
    assert study.params.path.read_bytes() == before


def test_a_variant_is_found_in_the_studys_records_by_its_name_or_its_experiments(study):
    AblationRecord(plan=PLAN, experiments={"BCE": "a-BCE-1"}).save(study, "a")
    AblationRecord(plan=Plan(variants={"BCE": {"loss": "plain-bce"}})).save(study, "b")
    records = AblationRecord.all_of(study)
    assert [find_variant(records, name) for name in ("a-BCE-1", "YOLO")] == [(PLAN, "BCE"), (PLAN, "YOLO")]
    for name, message in {"BCE": "a BCE or b BCE", "YOL": 'Did you mean "YOLO"', "base": "no settings"}.items():
        with pytest.raises(MirnetError, match=message):
            find_variant(records, name)


def test_a_variant_of_several_plans_names_no_experiment():
    records = {
        name: AblationRecord(plan=PLAN, experiments={"base": f"{name}-base", name: f"{name}-1"}) for name in "ab"
    }
    assert [experiment_of(records, name) for name in ("b", "HEAD")] == ["b-1", "HEAD"]
    with pytest.raises(MirnetError, match="a-base or b-base"):
        experiment_of(records, "base")
    assert [experiment_of(records, "base", beside) for beside in ("a", "b-1")] == ["a-base", "b-base"]


def commit(study):
    for command in ("init -q", "add --all", "-c user.name=a -c user.email=a@b commit -qm results"):
        study.git(*command.split())


def test_an_edited_table_is_replaced_only_once_git_has_it(study):
    commit(study)
    folder = study.root / "tables"
    for text in (b"first", b"second"):
        tables_output(study, folder, force=False).write(folder / "table.md", text)
    (folder / "table.md").write_text("second, with her remark")
    with pytest.raises(MirnetError, match=r"table\.md.*--force"):
        tables_output(study, folder, force=False)
    commit(study)
    tables_output(study, folder, force=False).write(folder / "table.md", b"third")
    assert (folder / "table.md").read_text() == "third"


def test_an_applied_variant_has_none_of_the_studys_test_figures(study, tmp_path_factory):
    from dvc.repo import Repo

    results = tmp_path_factory.mktemp("results")
    for name in EXPERIMENT_FILES:
        write_json(results / name, {"schema": "2.0", "stages": {}} if name == "dvc.lock" else {"variant": 1})
    write_json(study.root / "metrics/test.json", {"macro_f1": 0.9})
    study.git("init", "-q")
    with Repo.init(str(study.root)) as repo:
        commit(study)
        repo.experiments.apply(Experiments(SimpleNamespace(study=study, root=results, inputs=[])).add("a", results))
    assert read_json(study.root / "metrics/settings.css") == {"variant": 1}
    assert read_json(study.root / "metrics/test.json") == {}
