"""The methods: every setting that had an effect, in words that a journal can print."""

import re
from dataclasses import replace

import pytest

from mirnet_core.labels.schema import BUILT_IN, Schema
from mirnet_core.params.nesting import flattened, merged
from mirnet_core.params.no_effect import effective_settings
from mirnet_core.params.recipe import RECIPES, load_recipe
from mirnet_core.params.sections import Params
from mirnet_core.report.page import TEMPLATES, environment, methods_context
from mirnet_core.settings import parse_yaml
from tests.report.simulated_study import read_study, write_study
from tools.sync import default_params

SCHEMA = Schema.load(BUILT_IN / "tonguexpert.yaml")
DEFAULTS = parse_yaml(default_params().encode(), "params.yaml")
PAGES = environment()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_study(folder, SCHEMA, fit=40, test=10, external=0, folds=1, synthetic=False, text="A model gave these.")
    return read_study(folder)


def settings_of(changes):
    return effective_settings(Params.parse(merged(DEFAULTS, changes), "the test"), SCHEMA)


def written(study, changes, **facts):
    """The text, and the settings that it leaves out."""
    context = methods_context(replace(study, settings=settings_of(changes), **facts))
    paragraphs = PAGES.filters["paragraphs"](PAGES.get_template("methods.txt").render(context))
    return " ".join(paragraphs), context["s"]


def test_the_methods_know_of_every_setting():
    template = (TEMPLATES / "methods.txt").read_text(encoding="utf-8")
    # These say where the data is, or change no result.
    unsaid = r"schema|sources\..*|demo\..*|masks\..*|report\..*|.*\.(address|port|checkpoint_every|waiting)"
    missing = [key for key, _ in flattened(DEFAULTS) if not re.fullmatch(unsaid, key) and f'"{key}"' not in template]
    assert not missing, f"Describe {', '.join(missing)} in mirnet_core/report/templates/methods.txt."


@pytest.mark.parametrize("recipe", sorted(path.stem for path in RECIPES.glob("*.yaml")))
def test_every_setting_that_had_an_effect_is_described(study, recipe):
    changes = merged(load_recipe(recipe), {"automask": {"enabled": True}})
    text, methods = written(study, changes, flags_unfamiliar=True)
    missing = set(methods.undescribed)
    if settings_of(changes)["segmenter.model"] == "yolo":
        missing -= {"segmenter.encoder", "segmenter.channels"}
    assert not missing, f"With {recipe}, mirnet_core/report/templates/methods.txt omits {', '.join(sorted(missing))}."
    assert not re.findall(r"\bNone\b|#|\S*_\S*|facebook/|[\u4e00-\u9fff]|\bmain\b| [.,]|\.\w*[A-Z]", text)


def test_the_methods_name_and_cite_the_networks_and_give_the_values(study):
    changes = {
        "pretrain": {"enabled": False},
        "backbone": {"name": "efficientnet_b0.ra_in1k"},
        "augment": {"blur": 0.006},
        "train": {"restarts": 3},
    }
    text, methods = written(study, changes)
    number = re.search(r"encoder was EfficientNet-B0 \[(\d+)\], initialised with ImageNet-1k weights\.", text)[1]
    assert methods.references[int(number) - 1].startswith("Tan M")
    assert methods.references[0].startswith("Li T")  # who defined the labels
    assert all(re.match(r"[A-Z]\w+ [A-Z]+[,.]", reference) for reference in methods.references)  # an author
    assert "SD up to 0.6% of the side)" in text
    assert "and 3 warm restarts." in text
    assert "tooth marks (exactly one of “none”, “light”, “severe”). We refer to such constraints" in text
    assert "a correction in 1 of the 40 photographs" in text


def test_a_continued_autoencoder_and_specialists_with_their_own_network_are_described(study):
    changes = {
        "crop": {"size": 224, "rim": 0.06},
        "pretrain": {"weights": "vit_tiny_patch16_224.augreg_in21k_ft_in1k", "size": 160, "encoder_rate": 0.1},
        "specialists": {"by": "groups", "retrain": "fresh", "backbone": "resnet18.a1_in1k", "size": 192, "rim": 0.02},
    }
    text, _ = written(study, changes)
    assert re.search(
        r"ViT-Tiny/16 \[\d+\], initialised with [^,]+21k and then ImageNet-1k, with an input of 160 ", text
    )
    assert re.search(r"encoder was ResNet-18 \[\d+\], .*1k weights, with an input of 192 .* a rim of 2%", text)


def test_a_shortened_dinov2_is_named_and_its_queries_are_normalised(study):
    text, _ = written(study, load_recipe("few-labels"))
    assert re.search(r"DINOv2 ViT-Small/14 \[\d+\], truncated after block \d+, .* published self-supervised", text)
    assert re.search(r"input layer and first \d blocks were frozen", text)
    assert "batch normalisation" in text
    assert "batch normalisation" not in written(study, {"head": {"nodes": "shared"}})[0]


def test_the_methods_say_which_photos_calibrate_a_fold(study):
    one, several = (written(study, {"split": {"folds": folds}})[0] for folds in (1, 5))
    assert ("cross-fitted" in one, "other folds' held-out predictions" in one) == (True, False)
    assert ("cross-fitted" in several, "other folds' held-out predictions" in several) == (False, True)


def test_no_part_is_claimed_that_did_not_run(study):
    changes = {"pretrain": {"enabled": False}, "head": {"kind": "mlp"}, "decide": {"calibrate": False, "rules": False}}
    text, _ = written(study, changes, corrects_colour=False, drafts=[], specialists={})
    assert not re.findall(
        "autoencoder|GATv2|Platt|haze|SAM|pecialist|regression contributed|set of labels|Mahalanobis", text
    )


@pytest.mark.parametrize(("whole", "words"), [(0, "already cut out"), (38, "saw 38 of the 40 photographs outside the")])
def test_whole_photos_are_not_called_cut_out(study, whole, words):
    text, _ = written(study, {"segmenter": {"model": "none"}}, whole_photos=whole)
    assert (words in text, "cut out" in text) == (True, not whole)


@pytest.mark.parametrize(
    ("given", "manual", "words"),
    [(0, 0, "on the 3 automatic masks"), (2500, 2, "on 2,000 of the 3 automatic, 2,500 supplied and 2 manually")],
)
def test_the_masks_that_trained_the_segmenter_are_counted(study, given, manual, words):
    assert words in written(study, {"automask": {"enabled": True}}, given_masks=given, manual_masks=manual)[0]


def test_the_methods_count_the_photos_that_are_synthetic_or_in_no_score(study):
    sources = dict(study.audit["sources"])
    sources["drawn"] = sources["main"] | {"synthetic": True, "photos": 9, "labelled": 9, "fit": 9, "test": 0}
    records = study.fit_records.assign(seen=["yes"] * 4 + [""] * 36)
    text, _ = written(study, {}, audit=study.audit | {"sources": sources}, fit_records=records)
    assert "We analysed 60 photographs (9 of them synthetic) from 2 sources" in text
    assert "We left 4 photographs out of every validation and test score" in text
