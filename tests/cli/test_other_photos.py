"""Photos of other things than tongues: `--whole-photos`, `--prompt`, and the stop when neither is given."""

import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from mirnet_core import MirnetError
from mirnet_core.params.no_effect import idle_settings
from mirnet_core.params.sections import Params
from mirnet_core.segmentation.segmenter import CutOutSegmenter
from mirnet_core.segmentation.settings import SegmenterCard, SegmenterSettings, target_named
from mirnet_core.study import transfer
from mirnet_core.study.study import Study
from tests.cli.clinic import mirnet, quicken, write_batch
from tests.datasets.moles import draw_mole, write_moles


def params_of(study):
    params = Params.parse(study.params.read(), "params.yaml")
    assert not list(idle_settings(params, study.schema))
    return params


@pytest.fixture
def moles(tmp_path, monkeypatch):
    """A folder of moles, and a detector that gives each the score that OWL-ViT gives the reddest."""
    detector = SimpleNamespace(detect=lambda photo: SimpleNamespace(score=0.19))
    foundation = SimpleNamespace(Detector=lambda *arguments: detector)
    monkeypatch.setitem(sys.modules, "mirnet_core.segmentation.foundation", foundation)
    quicken(monkeypatch)
    monkeypatch.chdir(tmp_path)
    return write_moles(tmp_path / "moles", 6, side=128)


def test_init_stops_at_photos_without_a_tongue_and_a_prompt_then_lasts(moles, monkeypatch):
    with pytest.raises(MirnetError, match=r"No tongue was found.*--whole-photos.*--prompt TEXT"):
        mirnet("init", "study", "--data", moles)
    assert not Path("study").exists()

    assert "tongue" not in mirnet("init", "study", "--data", moles, "--prompt", "a skin lesion")
    monkeypatch.chdir("study")
    mirnet("use", "mirnet")
    params = params_of(Study.find())
    assert (params.segmenter.target, params.segmenter.model) == ("skin lesion", "deeplab")
    assert (params.automask.enabled, params.automask.prompts, params.automask.lookalikes) == (
        True,
        ("a skin lesion",),
        (),
    )


def test_whole_photos_last_through_every_command_until_a_prompt_ends_them(clinic, tmp_path):
    before, more = params_of(clinic), write_batch(tmp_path / "more", [5, 6])
    for command in (["use", "--whole-photos"], ["use", "mirnet"], ["add", "more", more], ["update"]):
        mirnet(*command)
        params = params_of(clinic)
        assert (params.segmenter.target, params.segmenter.model) == (None, "none")
        assert not (params.automask.enabled or params.automask.waiting or params.correct.any_step)
    mirnet("use", "--prompt", "tongue")
    params = params_of(clinic)
    assert (params.segmenter, params.automask, params.correct) == (before.segmenter, before.automask, before.correct)
    with pytest.raises(MirnetError, match="Give one of them"):
        mirnet("use", "--whole-photos", "--prompt", "a leaf")


@pytest.mark.parametrize(
    ("own", "theirs", "borrowed"), [("tongue", "tongue", True), ("tongue", "leaf", False), (None, "tongue", False)]
)
def test_a_bundles_segmenter_is_borrowed_only_if_it_outlines_the_same(clinic, tmp_path, own, theirs, borrowed):
    with clinic.params.editing() as params:
        params["segmenter"]["target"] = own
    SegmenterCard(settings=SegmenterSettings(target=theirs)).save(tmp_path / "segmenter")
    clinic.params.use({"segmenter": transfer.Start({"segmenter": {"from_bundle": "a"}})._segmenter(clinic, tmp_path)})
    segmenter = params_of(clinic).segmenter
    assert (segmenter.target, bool(segmenter.from_bundle)) == (own, borrowed)


def test_without_a_segmenter_neither_skin_nor_a_textured_background_is_masked():
    for seed in range(10):
        photo = draw_mole(np.random.default_rng(seed), dark=seed % 2, side=96, grain=seed / 2)
        assert CutOutSegmenter().segment_one(photo).mask.all()
    table = np.random.default_rng(0).integers(100, 124, (96, 96, 3), np.uint8)
    table[30:60, 30:60] = 200, 90, 90
    assert CutOutSegmenter().segment_one(table).mask.all()


def test_a_prompt_gives_its_noun_to_the_reports():
    prompts = ["a skin lesion", "A photo of an  eye", "anemone", "the Tongue", "a dog's tongue"]
    assert list(map(target_named, prompts)) == ["skin lesion", "eye", "anemone", "tongue", "dog's tongue"]
