"""Drafting masks: the foundation models' wrappers, the checks, the choice of photos, and the stage."""

from dataclasses import dataclass

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer, OwlViTForObjectDetection, Sam2Model
from transformers.models.owlvit.image_processing_owlvit import OwlViTImageProcessor
from transformers.models.sam2 import Sam2ImageProcessor, Sam2Processor

from mirnet_core.datasets.pack import Entry, PhotoPack, write_pack
from mirnet_core.errors import MirnetError
from mirnet_core.evaluation.segmentation import dice
from mirnet_core.imaging.arrays import Box
from mirnet_core.imaging.io import encode_mask
from mirnet_core.segmentation.automask import AutoSegmenter, Draft
from mirnet_core.segmentation.drafting import draft_rows, varied_rows
from mirnet_core.segmentation.drafts import Drafts, write_drafts
from mirnet_core.segmentation.examples import Examples
from mirnet_core.segmentation.foundation import Detection, Detector, Outline, Sam, tidied
from mirnet_core.segmentation.manual import ManualMasks
from mirnet_core.segmentation.settings import AutomaskSettings, SegmenterSettings
from tests.datasets.folders import block_mask, picture
from tests.pipeline.test_reruns import edit_labels, names
from tests.segmentation.tiny_models import save_detector, save_sam

BRIGHT = np.asarray(picture(0, (64, 64))) // 4 + 190


def test_the_detector_agrees_with_transformers_own_processing(tmp_path):
    folder, texts = save_detector(tmp_path), ["a tongue", "a red tongue", "lips"]
    found = Detector(str(folder), texts[:2], texts[2:]).detect(BRIGHT)
    processor = OwlViTImageProcessor(size={"height": 64, "width": 64})
    inputs = {**AutoTokenizer.from_pretrained(folder)(texts, padding=True, return_tensors="pt")}
    with torch.no_grad():
        output = OwlViTForObjectDetection.from_pretrained(folder)(**inputs, **processor(BRIGHT, return_tensors="pt"))
    (every,) = processor.post_process_object_detection(output, threshold=-1, target_sizes=[(64, 64)])
    scores = output.logits[0].sigmoid().numpy()
    best = scores[:, :2].mean(1).argmax()
    left, top, right, bottom = every["boxes"][best].clamp(0, 64).round().tolist()
    assert found.box == (top, left, bottom, right)
    assert [found.score, found.lookalike_score] == pytest.approx([scores[best, :2].mean(), scores[best, 2]], abs=1e-4)
    assert Detector(str(folder), texts[:2]).detect(BRIGHT, glance=True).score != found.score


def test_sam_in_a_window_agrees_with_transformers_own_processing_of_that_crop(tmp_path):
    sam, window = Sam(str(save_sam(tmp_path)), size=64), Box(10, 30, 74, 94)
    photo = np.pad(BRIGHT, ((10, 6), (30, 0), (0, 0)))
    outline = sam.outline(sam.embed(photo, window), [(50, 40)], [(35, 20)])
    processor = Sam2Processor(Sam2ImageProcessor(size={"height": 64, "width": 64}))
    prompts = {"input_points": [[[[20, 30], [5, 10]]]], "input_labels": [[[1, 0]]]}
    inputs = processor(BRIGHT, **prompts, return_tensors="pt")
    with torch.no_grad():
        output = Sam2Model.from_pretrained(tmp_path)(**inputs)
    (masks,) = processor.post_process_masks(output.pred_masks, inputs["original_sizes"])
    assert outline.score == pytest.approx(float(output.iou_scores.max()), abs=1e-5)
    assert dice(outline.mask[window.slices], tidied(masks[0, output.iou_scores.argmax()].numpy())) > 0.99
    assert outline.mask.sum() == outline.mask[window.slices].sum() > 0


def test_a_failed_download_names_the_ways_on():
    with pytest.raises(MirnetError, match=r"(?s)automask\.sam.*HF_ENDPOINT.*data/imported/.*from_bundle"):
        Sam("nobody/no-such-model")  # the tests run offline


def test_a_missing_weight_is_an_error_and_no_random_start(tmp_path):
    weights = load_file(path := save_sam(tmp_path) / "model.safetensors")
    save_file({name: value.clone() for name, value in weights.items() if name != "no_memory_embedding"}, path)
    with pytest.raises(MirnetError, match="not those of a Sam2Model"):
        Sam(str(tmp_path))


@dataclass
class Given:
    """Stands in for both models: it detects one box, and gives SAM's answers in turn."""

    answers: list
    score: float = 0.95
    detection: Detection | None = None
    glanced: Detection | None = None

    def detect(self, photo, glance=False):
        return (glance and self.glanced) or self.detection

    def embed(self, photo, window):
        return iter(self.answers)

    def outline(self, embedding, inside):
        return Outline(next(embedding), self.score)


def disc(radius):
    return cv2.circle(np.zeros((200, 200), np.uint8), (100, 100), radius, 1, -1) > 0


PLAIN, BOX = np.full((200, 200, 3), 180, np.uint8), Box(45, 45, 155, 155)
CRESCENT = disc(50) & ~np.roll(disc(40), 30, 0)


def drafted(models, photo=PLAIN, box=BOX):
    return AutoSegmenter(models, models, AutomaskSettings()).draft(photo, box)


@pytest.mark.parametrize(
    ("models", "fault"),
    [
        (Given([disc(50)] * 3), ""),
        (Given([disc(50), disc(50), disc(60)]), "prompts disagree"),
        (Given([disc(50)] * 3, score=0.7), "SAM is unsure"),
        (Given([CRESCENT] * 3), "ragged outline"),
        (Given([disc(20)] * 3), "does not fit its box"),
        (Given([disc(85)] * 3), "does not fit its box"),
    ],
)
def test_a_draft_is_the_majoritys_and_names_the_check_that_it_fails(models, fault):
    draft = drafted(models)
    assert draft.fault == fault
    assert dice(draft.mask, models.answers[0]) > 0.99


@pytest.mark.parametrize(("score", "lookalike", "found"), [(0.07, 0.02, True), (0.1, 0.2, False), (0.01, 0, False)])
def test_a_find_that_is_faint_or_more_like_lips_is_no_tongue(score, lookalike, found):
    models = Given([disc(50)] * 3, detection=Detection(BOX, score, lookalike))
    assert AutoSegmenter(models, models, AutomaskSettings()).segment_one(PLAIN).found == found


@pytest.mark.parametrize(
    ("glanced", "trusted"),
    [
        (Detection(BOX, 0.3, 0.1), True),
        (Detection(Box(80, 80, 120, 120), 0.3, 0), False),
        (Detection(BOX, 0.05, 0), False),
    ],
    ids=["large and clear", "small", "faint"],
)
def test_only_a_doubtful_glance_is_followed_by_a_look_at_full_size(glanced, trusted):
    models = Given([disc(50)] * 3, detection=Detection(BOX, 0.0, 0.0), glanced=glanced)
    assert AutoSegmenter(models, models, AutomaskSettings()).segment_one(PLAIN).found == trusted


@pytest.mark.parametrize(("dark_rows", "top"), [(60, 60), (90, 50)], ids=["the mouth", "a dark coating"])
def test_a_dark_edge_is_trimmed_unless_it_is_much_of_the_tongue(dark_rows, top):
    photo = PLAIN.copy()
    photo[:dark_rows] = photo[110:120, 95:105] = 20
    mask = drafted(Given([disc(50)] * 3), photo).mask
    assert abs(Box.around(mask).top - top) <= 1
    assert mask[115, 100]


def pack_of(path, entries, greys):
    photos = (cv2.imencode(".png", np.full((40, 48, 3), grey, np.uint8))[1].tobytes() for grey in greys)
    masks = (encode_mask(block_mask()) if entry.has_mask else None for entry in entries)
    write_pack(path, zip(entries, photos, masks, strict=True))
    return PhotoPack(path)


def test_the_sample_is_bounded_and_varied_and_skips_given_masks(tmp_path):
    entries = [Entry("small" if row == 99 else "large", f"{row}.png", "train", row < 5) for row in range(100)]
    pack = pack_of(tmp_path / "photos.zip", entries, [0] * 5 + [100 + row % 4 for row in range(94)] + [250])
    rows = varied_rows(pack, 3, seed=0)
    assert len(rows) == 3
    assert 99 in rows
    assert min(rows) >= 5


def test_a_killed_run_drafts_only_the_rest_and_a_box_prompts_its_photo(tmp_path):
    entries = [
        Entry("a", f"{row}.png", "train", False, box=(0.2, 0.25, 0.6, 0.75) if row else None) for row in range(3)
    ]
    pack, seen = pack_of(tmp_path / "photos.zip", entries, range(3)), []

    def draft(photo, box):
        seen.append((photo[0, 0, 0], box))
        if len(seen) == 2:
            raise KeyboardInterrupt
        return Draft(block_mask(), 1.0)

    with pytest.raises(KeyboardInterrupt):
        draft_rows(pack, range(3), draft, tmp_path)
    draft_rows(pack, range(3), draft, tmp_path)
    assert seen == [(0, None), *((row, (8, 12, 24, 36)) for row in (1, 1, 2))]


def test_manual_and_given_masks_beat_drafts(tmp_path):
    pack = pack_of(tmp_path / "photos.zip", [Entry("a", f"{row}.png", "train", row == 0) for row in range(6)], range(6))
    verdicts = iter(["", "", "ragged outline"])
    draft_rows(pack, [1, 2, 3], lambda photo, box: Draft(block_mask()[::-1], 1.0, next(verdicts)), tmp_path / "scratch")
    write_drafts(tmp_path / "drafts.zip", [1, 2, 3], tmp_path / "scratch")
    (tmp_path / "manual").mkdir()
    Image.fromarray(block_mask()[:, ::-1]).save(tmp_path / "manual/1.png")
    Image.new("1", (48, 40)).save(tmp_path / "manual/5.png")  # no tongue
    manual = ManualMasks(tmp_path / "manual", pack.entries)
    examples = Examples(pack, manual, Drafts(tmp_path / "drafts.zip"), SegmenterSettings())
    masks = {photo[0, 0, 0]: mask.tolist() for photo, mask in examples.pairs(examples.rows())}
    assert masks == {0: block_mask().tolist(), 1: block_mask()[:, ::-1].tolist(), 2: block_mask()[::-1].tolist()}


def test_the_stage_drafts_fit_photos_alone_and_no_label_or_loss_reruns_it(study):
    for path in (study.root / "data/raw/mine").glob("mask*/*"):
        path.unlink()
    save_detector(study.root / "data/imported/owl")
    save_sam(study.root / "data/imported/sam")
    study.set(automask={"enabled": True, "photos": 3, "detector": "owl", "sam": "sam"})
    # Random weights outline nothing, so the checks must leave the segmenter nothing to learn from.
    assert "None of the 3 drafted masks passed" in study.run("dvc", "repro", "segmenter", fails=True)
    assert {draft["photo"] for draft in study.json("metrics/automask/drafts.json")} < set(names(study, "fit"))
    edit_labels(study, names(study, "fit")[:1])
    study.set(loss="bce", segmenter={"steps": 7})
    assert "automask" not in study.repro("automask")
