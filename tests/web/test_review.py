"""`mirnet review`: the command, its server, and the page in a real browser. A stand-in takes SAM's place."""

import hashlib
import json
import os
import re
import shutil
import signal
import socket
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from random import Random
from threading import Event, get_ident
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from mirnet_core.cli import review as command
from mirnet_core.datasets.pack import Entry, MaskPack, PhotoPack, write_masks, write_pack
from mirnet_core.errors import MirnetError
from mirnet_core.files import write_json
from mirnet_core.imaging.io import encode_mask
from mirnet_core.params.recipe import TEMPLATE
from mirnet_core.segmentation.drafts import write_drafts
from mirnet_core.segmentation.manual import ManualMasks
from mirnet_core.segmentation.masks import Choice, choose_mask, write_review
from mirnet_core.segmentation.segmenter import CutOutSegmenter
from mirnet_core.study.study import FORMAT, Study
from mirnet_core.web.review import Review
from stages.support import paths
from tests.inference.privacy import watched

SURE = "clinic/sure.png"
HEIGHT, WIDTH = 300, 400
MARKUP = "<img src=x onerror=alert(1)> 舌.png"
NAMES = ["sure.png", "doubtful.png", "refused.png", MARKUP]
LABELME = {
    "imageWidth": WIDTH,
    "imageHeight": HEIGHT,
    "shapes": [{"label": "tongue", "points": [[10, 10], [90, 10], [50, 80]]}],
}


def disc(x, y, radius=40):
    rows, columns = np.ogrid[:HEIGHT, :WIDTH]
    return (columns - x) ** 2 + (rows - y) ** 2 <= radius**2


NOTHING = np.zeros((HEIGHT, WIDTH), bool)
MASKS = [disc(200, 150), disc(120, 100, 60), NOTHING, disc(300, 200)]


class StandInSam:
    """Outlines a disc around each point inside. A photo's grey level is its row."""

    def __init__(self):
        self.loads, self.embedded, self.prompts, self.threads = 0, [], [], set()
        self.failure, self.downloaded = None, Event()
        self.downloaded.set()

    def load(self):
        self.threads.add(get_ident())
        self.loads += 1
        self.downloaded.wait()
        if self.failure:
            raise MirnetError(self.failure)
        return self

    def embed(self, photo):
        self.threads.add(get_ident())
        self.embedded.append(int(photo[0, 0, 0]))
        return photo

    def outline(self, embedding, inside, outside):
        self.threads.add(get_ident())
        self.prompts.append((inside, outside))
        return SimpleNamespace(mask=np.any([disc(*point) for point in inside], axis=0))


def write_photos(root, names, masks=MASKS):
    photos = [np.full((*mask.shape, 3), row, np.uint8) for row, mask in enumerate(masks)]
    encoded = [cv2.imencode(".png", photo)[1].tobytes() for photo in photos]
    entries = [Entry("clinic", name, "train", False) for name in names]
    write_pack(root / paths.FIT_PHOTOS, zip(entries, encoded, [None] * len(names), strict=True))


def write_study(root, names, masks, certainties):
    """The files of a study after its masks stage, in the places where the stages put them."""
    write_photos(root, names, masks)
    write_masks(root / paths.MASKS, masks)
    pack = PhotoPack(root / paths.FIT_PHOTOS)
    for folder in (paths.MASK_REVIEW, paths.MANUAL_MASKS):
        (root / folder).mkdir(parents=True, exist_ok=True)
    manual = ManualMasks(root / paths.MANUAL_MASKS, pack.entries)
    choices = [Choice(row, "segmenter" if masks[row].any() else "none", sure) for row, sure in enumerate(certainties)]
    write_review(root / paths.MASK_REVIEW, pack, MaskPack(root / paths.MASKS), manual, choices, 0)
    digest = hashlib.md5((root / paths.FIT_PHOTOS).read_bytes()).hexdigest()
    stage = {"deps": [{"path": paths.FIT_PHOTOS.as_posix(), "md5": digest}]}
    write_json(root / "dvc.lock", {"stages": {"automask": stage, "masks": stage}})


@pytest.fixture
def root(tmp_path):
    write_json(tmp_path / ".mirnet.json", {"format": FORMAT})
    (tmp_path / "params.yaml").write_text("automask: {sam: my-sam}\nsegmenter: {}")
    write_study(tmp_path, NAMES, MASKS, [0.99, 0.6, 0.1, 0.8])
    return tmp_path


@pytest.fixture
def sam():
    return StandInSam()


def review_of(root, sam=None):
    return Review(root, (sam or StandInSam()).load)


@pytest.fixture
def server(root, sam):
    with review_of(root, sam).serving("tongue", 0) as port:
        yield SimpleNamespace(server_port=port, address=f"http://127.0.0.1:{port}")


def saved(root):
    """Each row's manual mask, as the masks stage reads it."""
    pack = PhotoPack(root / paths.FIT_PHOTOS)
    manual = ManualMasks(root / paths.MANUAL_MASKS, pack.entries)
    assert not manual.unmatched
    return {row: choose_mask(pack, row, manual, CutOutSegmenter())[0] for row in manual.files}


def files(root):
    folder = root / paths.MANUAL_MASKS
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


# The page.


@pytest.fixture
def visit(tabs, server):
    return partial(tabs, server.address)


def settled(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settled(page)


def tile(page, name):
    return page.locator(".tile:visible", has_text=name)


def pick(page, name):
    tile(page, name).click()
    expect(settled(page).locator("#name")).to_contain_text(name)


def click(page, x, y, **options):
    frame = page.locator("#photo").bounding_box()
    scale = frame["width"] / WIDTH
    page.mouse.click(round(frame["x"] + (x + 0.5) * scale), round(frame["y"] + (y + 0.5) * scale), **options)


@pytest.mark.parametrize(("width", "height", "tolerance"), [(1280, 800, 0), (360, 640, 1)])
def test_a_click_lands_on_its_pixel_and_the_pipeline_reads_the_outline(visit, root, sam, width, height, tolerance):
    page = visit(width, height)
    expect(page.locator("#origin")).to_contain_text("found no tongue")
    expect(page.locator("#accept")).to_be_disabled()
    assert sam.loads == 0
    assert abs(page.locator("#photo").bounding_box()["width"] - WIDTH) > 50
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    click(page, 310, 70)
    settled(page)
    [([point], [])] = sam.prompts
    assert point == pytest.approx((310, 70), abs=tolerance)
    drawn, frame = (page.locator(name).bounding_box() for name in ("#outline", "#photo"))
    middle = [drawn[start] + drawn[side] / 2 - frame[start] for start, side in (("x", "width"), ("y", "height"))]
    assert np.array(middle) * WIDTH / frame["width"] == pytest.approx(point, abs=1)

    page.dblclick("#accept")
    expect(page.locator("#name")).to_have_text("clinic/doubtful.png")
    settled(page)
    assert files(root) == ["clinic/refused.png"]
    assert np.array_equal(saved(root)[2], disc(*point))
    assert eventually(lambda: sam.embedded == [2, 1, 3])


def test_a_first_click_outside_starts_from_the_mask_and_can_be_undone(visit, root, sam):
    page = visit()
    click(page, 50, 50, button="right")
    expect(page.locator("#alert")).to_contain_text("Add a click inside")
    press(page, "ArrowRight", "o")
    first = page.get_attribute("#outline", "d")
    click(page, 170, 100)
    second = settled(page).get_attribute("#outline", "d")
    [(seeds, outside)] = sam.prompts
    assert outside == [(170, 100)]
    assert seeds and all(MASKS[1][y, x] for x, y in seeds)

    press(page, "i")
    click(page, 300, 200)
    assert len({first, second, settled(page).get_attribute("#outline", "d")}) == 3
    press(page, "z")
    assert page.get_attribute("#outline", "d") == second
    press(page, "r", "a")
    assert np.array_equal(saved(root)[1], MASKS[1])
    assert (sam.loads, sam.embedded.count(1)) == (1, 1)


def test_a_slow_or_failed_download_leaves_the_other_answers_working(visit, root, sam):
    page = visit()
    sam.failure = "There is no connection."
    sam.downloaded.clear()
    click(page, 50, 50)
    expect(page.locator("#status")).to_contain_text("Loading SAM")
    press(page, "n")
    sam.downloaded.set()
    click(page, 50, 50)
    expect(page.locator("#alert")).to_contain_text("There is no connection.")
    press(page, "r", "a")
    expect(page.locator("#name")).to_have_text(f"clinic/{MARKUP}")
    press(page, "a", "a")
    masks = saved(root)
    assert all(np.array_equal(masks[row], mask) for row, mask in enumerate(MASKS))


def test_an_answer_is_replaced_only_if_she_says_so_and_each_can_be_withdrawn(visit, root):
    write_json(own := root / paths.MANUAL_MASKS / "refused.json", LABELME)
    hers, page = own.read_bytes(), visit()
    pick(page, "refused.png")
    for answer, left in (("#keep", "refused.json"), ("#replace", "clinic/refused.png")):
        page.keyboard.press("n")
        expect(page.locator("#question")).to_contain_text("refused.json")
        page.click(answer)
        settled(page)
        assert files(root) == [left]
    expect(page.locator("#status")).to_contain_text("Saved as “No tongue”: clinic/refused.png")
    press(page, "z")
    assert (files(root), own.read_bytes()) == (["refused.json"], hers)
    press(page, "w")
    assert files(root) == []
    page.reload()
    press(settled(page), "b")
    assert own.read_bytes() == hers


def test_a_second_tab_changes_no_answer_that_it_has_not_shown(visit, root):
    page = visit()
    press(page, "n", "ArrowLeft")
    other = visit()
    pick(other, "refused.png")
    click(page, 100, 100)
    settled(page).click("#accept")
    page.click("#replace")
    settled(page)
    other.keyboard.press("n")
    expect(other.locator("#question")).to_contain_text("Another tab")
    other.keyboard.press("Escape")
    expect(settled(other).locator("#origin")).to_contain_text("Already corrected")
    assert np.array_equal(saved(root)[2], disc(100, 100))

    press(other, "w")
    press(page, "z")  # its own answer is gone already
    expect(page.locator("#alert")).to_contain_text("Nothing was changed")
    assert not saved(root)[2].any()

    click(other, 200, 200)
    expect(tile(other, "refused.png")).to_contain_text("Not saved")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#marks .inside")).to_have_count(1)


def test_unsaved_clicks_are_marked_and_outlast_skip_a_reload_and_no_tongue(visit, root):
    page = visit()
    press(page, "ArrowRight", "a", "ArrowLeft")
    click(page, 300, 200)
    outline = settled(page).get_attribute("#outline", "d")
    expect(page.locator("#origin")).to_contain_text("Not saved yet")
    press(page, "ArrowRight")
    expect(tile(page, "doubtful.png")).to_contain_text("Not saved")
    page.reload()
    press(settled(page), "ArrowLeft")
    assert page.get_attribute("#outline", "d") == outline
    page.click("#none")
    page.click("#replace")
    press(settled(page), "z", "r", "z")
    assert page.get_attribute("#outline", "d") == outline
    assert np.array_equal(saved(root)[1], MASKS[1])


def test_she_goes_on_in_the_same_tab_after_the_server_was_killed(tabs, root, sam, free_port):
    with review_of(root, sam).serving("skin lesion", free_port):
        page = tabs(f"http://127.0.0.1:{free_port}")
        press(page, "n")
        assert "No skin lesion" in page.inner_text("#none")
        assert not re.search("tongue|舌", re.sub("<[^>]*>", "", page.content()).replace("舌.png", ""), re.IGNORECASE)
    click(page, 300, 200)
    page.click("#language")
    press(page, "ArrowRight")
    expect(page.locator("#alert")).to_contain_text("服务已停止", use_inner_text=True)
    expect(page.locator("#name")).to_have_text("clinic/doubtful.png")
    with review_of(root, sam).serving("skin lesion", free_port):
        press(page, "ArrowLeft", "w", "ArrowRight", "a")
    assert list(saved(root)) == [1]
    assert np.array_equal(saved(root)[1], disc(300, 200))


def test_among_many_photos_a_saved_one_is_found_at_once_and_the_place_is_kept(tabs, root, sam):
    write_study(root, [f"P{row:02}.png" for row in range(30)], [MASKS[0]] * 30, [0.5 + row / 60 for row in range(30)])
    with review_of(root, sam).serving("tongue", 0) as port:
        page = tabs(f"http://127.0.0.1:{port}")
        press(page, "a", "n")
        page.click("#search")
        page.keyboard.type("an")  # no keys of the buttons
        expect(page.locator("#range")).to_contain_text("No such photo")
        page.fill("#search", "p21")
        press(page, "Enter")
        page.reload()
        expect(settled(page).locator("#name")).to_have_text("clinic/P21.png")
        expect(tile(page, "P21.png")).to_have_attribute("aria-pressed", "true")
        expect(tabs(page.url).locator("#name")).to_have_text("clinic/P21.png")
        page.click("[data-view=corrected]")
        expect(page.locator(".tile:visible")).to_contain_text(["✓ Corrected", "✓ No tongue"])
        assert tile(page, "P00.png").locator("img").evaluate("picture => picture.naturalWidth") > 0
        pick(page, "P00.png")
        expect(page.locator("#origin")).to_contain_text("Already corrected")
    assert files(root) == ["clinic/P00.png", "clinic/P01.png"]


def test_it_counts_the_doubtful_masks_and_says_when_they_are_done(visit):
    doubts = (page := visit(360, 640)).locator("#doubts")
    expect(doubts).to_contain_text("0 of 3 done. You may stop")
    press(page, "ArrowRight", "a", "a", "a")
    expect(doubts).to_contain_text("2 of 3 done")
    page.click("[data-view=doubtful]")
    pick(page, "refused.png")
    press(page, "n")
    expect(doubts).to_contain_text("The doubtful masks are done. You may stop")
    assert doubts.evaluate("text => text.scrollHeight <= text.clientHeight + 1")


def test_the_buttons_keep_still_and_keep_the_focus_and_the_work_stays_in_view(tabs, root, sam):
    masks = [np.zeros(shape, bool) for shape in ((100, 400), (400, 100), (300, 300))]
    write_study(root, ["wide.png", "tall_" * 30 + ".png", "square.png"], masks, [0.1, 0.2, 0.3])
    with review_of(root, sam).serving("tongue", 0) as port:
        page = tabs(f"http://127.0.0.1:{port}", 360, 640)
        places = page.locator(".buttons").bounding_box()
        assert places["y"] + places["height"] <= 640
        for _ in masks:
            click(page, 50, 50, button="right")  # raises an alert
            assert settled(page).locator(".buttons").bounding_box() == places
            page.focus("#skip")
            press(page, "Enter")
            expect(page.locator("#skip")).to_be_focused()
        page.evaluate("scrollTo(0, 300)")
        for action, key, words in (("show", "ArrowLeft", "Loading"), ("save", "n", "Saving")):
            places, held = page.locator(".buttons").bounding_box(), []
            page.route(f"**/{action}", lambda route, _, held=held: held.append(route), times=1)
            page.keyboard.press(key)
            expect(page.locator("#status")).to_contain_text(words)
            expect(page.locator("#status")).to_be_in_viewport()
            while not held:
                page.wait_for_timeout(10)
            held[0].continue_()
            assert settled(page).locator(".buttons").bounding_box() == places


# The server.


def post(server, action, content, **changed):
    headers = {"Host": f"127.0.0.1:{server.server_port}", "Origin": server.address} | changed
    connection = HTTPConnection("127.0.0.1", server.server_port)
    connection.request("POST", action, json.dumps(content), {key: value for key, value in headers.items() if value})
    return connection.getresponse().status


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Origin": None},
        {"Host": "other.example", "Origin": "http://other.example"},
    ],
)
def test_another_site_can_neither_write_masks_nor_see_photos(server, root, headers):
    assert post(server, "/save", {"name": "clinic/sure.png", "mask": None}, **headers) in (400, 403)
    assert post(server, "/show", {"name": "clinic/sure.png"}, **headers) in (400, 403)
    assert files(root) == []
    assert post(server, "/save", {"name": "clinic/sure.png", "mask": None}) == 200


def test_the_page_may_not_be_framed_or_stored_and_no_action_is_a_get_or_unbounded(server):
    def ask(method, path, **headers):
        connection = HTTPConnection("127.0.0.1", server.server_port)
        connection.request(method, path, headers={"Origin": server.address} | headers)
        return connection.getresponse()

    page = ask("GET", "/")
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert page.headers["Cache-Control"] == "no-store"
    assert ask("GET", "/", Host="other.example").status == 400
    assert ask("GET", "/photos").status == 405
    assert ask("POST", "/save", **{"Content-Length": "50000000"}).status == 413


def test_a_request_that_makes_no_sense_saves_nothing(server, root):
    for request in ([], {}, {"name": "clinic/sure.png", "mask": ""}, {"name": "clinic/sure.png", "mask": "AAAA"}):
        assert post(server, "/save", request) == 400
    assert post(server, "/save", {"name": "../elsewhere", "mask": None}) == 409
    assert files(root) == []


@pytest.mark.parametrize("name", ["clinic/sure.png", "SURE.png", "sure.nii.gz"])
def test_a_file_that_she_saves_during_the_review_is_hers_too(root, name):
    review = review_of(root)
    seen = review.save(SURE, None)["saved"]
    own = (root / paths.MANUAL_MASKS / SURE).rename(root / paths.MANUAL_MASKS / name)
    own.write_bytes(b"hers")
    assert name in review.show(SURE)["problem"][0].replace(os.sep, "/")
    question = review.save(SURE, None, replace=seen)
    assert (question["earlier"], files(root), own.read_bytes()) == (name, [name], b"hers")
    version = review.save(SURE, None, replace=question["version"])["saved"]
    assert not saved(root)[0].any()
    review.withdraw(SURE, version)
    assert (files(root), own.read_bytes()) == ([name], b"hers")


def test_answers_follow_two_plain_stacks_whenever_the_server_is_restarted(root):
    """Each step is a new answer, Withdraw or Bring back. An answer is the x of a disc, or None."""
    present, replaced, withdrawn, random = None, [], [], Random(0)
    for step in range(40):
        review = review_of(root)
        shown = review.show(SURE)
        assert (shown["canWithdraw"], shown["canBringBack"]) == (bool(replaced), bool(withdrawn))
        match random.choice(["save", "withdraw", "withdraw", "bring_back"]):
            case "withdraw" if replaced:
                review.withdraw(SURE, shown["version"])
                withdrawn.append(present)
                present = replaced.pop()
            case "bring_back" if withdrawn:
                review.bring_back(SURE, shown["version"])
                replaced.append(present)
                present = withdrawn.pop()
            case _:
                review.save(SURE, b64encode(encode_mask(disc(50 + step, 150))).decode(), replace=shown["version"])
                replaced.append(present)
                present = 50 + step
        assert np.array_equal(saved(root)[0], disc(present, 150)) if present else files(root) == []


def test_sam_is_entered_from_one_thread_alone(root, sam):
    review = review_of(root, sam)

    def visit(name, upcoming):
        mask = review.show(f"clinic/{name}", f"clinic/{upcoming}")["outline"]["mask"]
        review.outline(f"clinic/{name}", mask, [{"at": [50, 50], "inside": True}])

    with ThreadPoolExecutor(4) as tabs:
        list(tabs.map(visit, NAMES, NAMES[::-1]))
    assert (len(sam.threads), sam.loads, sorted(sam.embedded)) == (1, 1, [0, 1, 2, 3])


def test_nothing_is_saved_that_would_stop_the_pipeline(root):
    write_masks(root / paths.MASKS, [~NOTHING] * 4)
    review = review_of(root)
    with pytest.raises(MirnetError, match="corners"):
        review.save("clinic/sure.png", review.show("clinic/sure.png")["outline"]["mask"])
    write_photos(root, ["a.png", "A.png", "b.png", "b.jpg"])
    review = review_of(root)
    with pytest.raises(MirnetError, match="several photos"):
        review.save("clinic/a.png", None)
    review.save("clinic/b.jpg", None)
    assert list(saved(root)) == [3]


# The command.


def origins(review):
    return [(item["name"], review.show(item["name"])["origin"]) for item in review.photos()]


def test_after_a_failed_stage_the_rejected_drafts_come_first(root, capsys):
    (root / paths.MASKS).unlink()
    for row, agreement, fault in ((0, 0.99, ""), (1, 0.8, "ragged outline"), (2, 0, "nothing found")):
        (root / f"{row}.png").write_bytes(encode_mask(MASKS[row]))
        write_json(root / f"{row}.json", {"row": row, "agreement": agreement, "fault": fault})
    write_drafts(root / paths.DRAFTS, [0, 1, 2], root)
    review = review_of(root)
    assert "has not finished" in capsys.readouterr().err
    assert [origin for _, origin in origins(review)] == ["rejected", "missing", "missing", "draft"]
    review.save("clinic/doubtful.png", review.show("clinic/doubtful.png")["outline"]["mask"])
    assert np.array_equal(saved(root)[1], MASKS[1])


def test_masks_of_an_earlier_pack_are_not_drawn_on_other_photos(root):
    write_photos(root, NAMES[::-1])
    assert {origin for _, origin in origins(review_of(root))} == {"missing"}


def test_a_ranking_that_has_lost_a_row_hides_no_photo(root):
    ranking = root / paths.MASK_REVIEW / "masks.csv"
    ranking.write_bytes(b"".join(ranking.read_bytes().splitlines(keepends=True)[:-1]))
    with pytest.raises(MirnetError, match=r"masks\.csv has been changed"):
        review_of(root)


def test_the_command_says_why_it_cannot_start(root, monkeypatch):
    monkeypatch.chdir(root)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(MirnetError, match=r"is in use.*--port"):
        command.review(taken.getsockname()[1])
    (root / paths.FIT_PHOTOS).unlink()
    with pytest.raises(MirnetError, match="dvc repro masks"):
        command.review()
    (root / "params.yaml").write_text("segmenter: {model: none, target: null}")
    with pytest.raises(MirnetError, match="whole photos"):
        command.review()
    (root / ".mirnet.json").unlink()
    with pytest.raises(MirnetError, match="not in a study"):
        command.review()


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_the_command_finds_an_imported_sam_stays_private_and_at_ctrl_c_leaves_the_masks_with_dvc(root, free_port):
    (root / paths.IMPORTED / "my-sam").mkdir(parents=True)
    Study(root).git("init", "--quiet")
    (root / ".dvc").mkdir()
    for name in (".gitignore", ".dvc/config", ".dvc/.gitignore"):
        shutil.copyfile(TEMPLATE / name, root / name)
    with watched("review", "--port", free_port, cwd=root / "data") as process:  # with a proxy set
        assert "my-sam. Nothing is downloaded" in process.stdout.readline()
        server = SimpleNamespace(server_port=free_port, address=process.stdout.readline().split()[1])
        assert post(server, "/save", {"name": "clinic/sure.png", "mask": None}) == 200
        process.send_signal(signal.SIGINT)
    assert "1. Run `dvc repro`" in process.output
    Study(root).git("add", "--all")
    in_git = Study(root).git("ls-files").split()
    assert {"data/manual_masks.dvc", "manual_masks.lock"} <= set(in_git)
    assert not any("sure" in name or b"sure" in (root / name).read_bytes() for name in in_git)
