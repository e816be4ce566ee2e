"""The rows that a paper gives for a study, at each budget."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mirnet_core.datasets.subsets import commonest_labels, some_rows
from mirnet_core.errors import MirnetError
from mirnet_core.experiments.paper import PAPERS, Paper
from mirnet_core.experiments.plan import Plan
from mirnet_core.experiments.reproduction import Reproduction
from mirnet_core.labels.schema import BUILT_IN, Schema
from mirnet_core.settings import read_yaml
from mirnet_core.study.study import Study
from tools.sync import ROOT, default_params

NAMES = [path.stem for path in sorted(PAPERS.glob("*.yaml"))]
EXCLUSIVE = read_yaml(ROOT / "params.yaml") | {"schema": "mirnet_core/labels/schemas/tonguexpert.yaml"}


def rows_at(name, budget, labelled=3600, crops=4800):
    paper = Paper.find(name)
    rows, left_out = paper.rows(EXCLUSIVE, ROOT)
    assert not left_out
    return {name: row.shrunk(paper.budget(budget), labelled, crops) for name, row in rows.items()}


@pytest.mark.parametrize("budget", ["full", "laptop", "toy"])
@pytest.mark.parametrize("name", NAMES)
def test_every_row_is_in_a_table_and_differs_from_every_other(name, budget):
    paper, rows = Paper.find(name), rows_at(name, budget)
    assert set(rows) == {row for table in paper.tables.values() for row in table.named} >= set(paper.published)
    assert len({(row.params.model_dump_json(), row.shares) for row in rows.values()}) == len(rows)


@pytest.mark.parametrize("name", NAMES)
def test_a_papers_plans_have_one_base(name):
    first, *others = (Plan.find(plan)[0] for plan in Paper.find(name).plans)
    assert all((plan.recipe, plan.base) == (first.recipe, first.base) for plan in others)


@pytest.mark.parametrize(("labelled", "training"), [(3600, 3200), (225, 200)])
def test_at_the_laptop_budget_every_row_has_as_many_steps(labelled, training):
    for row in rows_at("mirnet", "laptop", labelled).values():
        train, pretrain = row.params.train, row.params.pretrain
        assert 3000 <= train.epochs * (training // train.batch_size) <= 3200
        assert (row.params.crop.size, train.batch_size <= 16) == (64, True)
        assert not pretrain.enabled or (pretrain.epochs, pretrain.batch_size) == (5, 16)  # 1,500 steps on 4,800


def test_at_the_laptop_budget_a_row_with_fewer_photos_has_as_many_steps():
    train = rows_at("ablation-study", "laptop")["an eighth of the photos"].params.train
    assert 600 <= train.epochs * (320 // train.batch_size) <= 620  # an eighth of 3,600 × 4/5 × 8/9


def test_at_the_laptop_budget_a_row_starts_from_imagenet_if_its_network_can():
    rows = rows_at("mirnet", "laptop")
    starts = {name: row.start for name, row in rows.items()}
    assert [name for name in starts if "ImageNet" not in starts[name]] == ["LGAN-like", "YOLO12-cls", "IF-RCNet"]
    assert (starts["MIRNet"], starts["no pretraining"]) == ("ImageNet, then the autoencoder", "ImageNet")
    assert rows["no pretraining"].params.pretrain.encoder == rows["MIRNet"].params.pretrain.encoder
    assert rows["MIRNet with boosting"].params.specialists.epochs == rows["MIRNet"].params.train.epochs
    assert {row.start.partition(",")[0] for row in rows_at("mirnet", "toy").values()} == {"random"}


def test_at_the_laptop_budget_mirnet_and_densenet_are_augmented_alike_and_their_backbones_learn_about_as_fast():
    ours, theirs = (rows_at("mirnet", "laptop")[name].params for name in ("MIRNet", "DenseNet-121"))
    assert ours.augment == theirs.augment
    assert 0.5 < ours.train.learning_rate * ours.train.backbone_rate / theirs.train.learning_rate < 2


def test_a_shrunk_crop_is_a_whole_number_of_patches():
    rows = rows_at("ablation-study", "laptop")
    assert [rows[name].params.crop.size for name in ("ConvNeXt-T", "DINOv2-S with LoRA")] == [96, 98]


def test_mirnets_ablation_is_without_boosting_and_by_the_papers_protocol():
    rows = {name: row.params for name, row in rows_at("mirnet", "full").items()}
    assert [name for name, params in rows.items() if params.specialists.count] == ["MIRNet with boosting"]
    assert [name for name, params in rows.items() if not params.graph.edits] == ["no rules"]
    for params in rows.values():
        assert (params.decide.calibrate, params.decide.thresholds, params.decide.rules) == (False, "half", False)
        assert (len(params.train.seeds), params.split.folds) == (5, 1)


def test_pseudo_labels_are_left_out_of_a_study_with_no_unlabelled_photo():
    labelled = EXCLUSIVE | {"sources": {"demo": EXCLUSIVE["sources"]["demo"]}}
    left_out = Paper.find("ablation-study").rows(labelled, ROOT)[1]
    assert list(left_out) == ["pseudo-labels", "strong MixUp with pseudo-labels and distillation"]


def test_a_paper_knows_the_labels_of_its_own_set():
    schemas = [Schema.load(BUILT_IN / f"{name}.yaml") for name in ("tongueatlas", "tonguedx", "tonguexpert")]
    assert [Paper.find("mirnet").is_about(schema) for schema in schemas] == [True, False, False]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 9), min_size=2, max_size=40), st.integers(1, 40), st.integers(0, 40))
def test_fewer_training_photos_are_a_part_of_more_and_split_one_subject_at_most(clusters, few, further):
    clusters, rows = np.array(clusters), np.arange(len(clusters))[1:]
    small, large = some_rows(rows, clusters, few), some_rows(rows, clusters, few + further)
    assert set(small) <= set(large) <= set(rows)
    assert len(small) == min(few, len(rows))
    assert len(set(clusters[small]) & set(clusters[np.setdiff1d(rows, small)])) <= 1


def test_fewer_labels_are_the_commonest_with_whole_exclusive_groups_and_their_rules():
    groups = {"hue": {"exclusive": True, "labels": ["r", "g"]}, "mark": ["rare", "common"]}
    schema = Schema(groups=groups, rules={"excludes": [["hue.g", "mark.rare"], ["hue.g", "mark.common"]]})
    truth = np.array([[1, 0, 1, 1], [1, 0, 0, 1], [1, 0, 0, 1], [0, 1, 0, 0], [0, 1, 0, 0]], np.int8)
    assert commonest_labels(schema, truth, 0.25).ids == ("mark.common",)
    three = commonest_labels(schema, truth, 0.75)
    assert (three.ids, three.rules.excludes) == (("hue.r", "hue.g", "mark.common"), (("hue.g", "mark.common"),))
    assert commonest_labels(schema, truth, 1).model_dump() == schema.model_dump()


def test_an_edited_table_stops_a_reproduction_before_it_trains(tmp_path):
    text = default_params().replace("schema: ", f"schema: {ROOT.as_posix()}/")
    (tmp_path / "params.yaml").write_text(text, encoding="utf-8")
    reproduction = Reproduction(Study(tmp_path), "mirnet", "toy")
    reproduction.folder.mkdir(parents=True)
    (reproduction.folder / "comparison.tex").write_text("her own caption")
    with pytest.raises(MirnetError, match=r"comparison\.tex.*--force"):
        reproduction.run(["MIRNet"])


@pytest.mark.parametrize(("runs", "folds"), [(5, [None]), (2, [0, 1])])
def test_all_folds_of_a_row_train_together_as_in_an_ablation_unless_each_needs_a_teacher(tmp_path, runs, folds):
    text = default_params().replace("schema: ", f"schema: {ROOT.as_posix()}/")
    (tmp_path / "params.yaml").write_text(text, encoding="utf-8")
    paper = Reproduction(Study(tmp_path), "ablation-study", "full", runs)
    assert [job.subset.fold for job in paper.jobs(paper.rows["ConvNeXt-T"])] == folds
    assert [job.subset.fold for job in paper.jobs(paper.rows["distillation"])] == list(range(runs))
