"""`mirnet review`: the command, its server, and the page in a real browser. A stand-in takes SAM's place."""

import hashlib
import json
import os
import shutil
import signal
import socket
import time
from contextlib import ExitStack
from http.client import HTTPConnection
from threading import Event
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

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
from mirnet_core.web import review as web
from stages.support import paths
from tests.inference.privacy import watched

BROWSER = shutil.which("chromium")
HEIGHT, WIDTH = 300, 400
MARKUP = "<img src=x onerror=alert(1)> 舌.png"
NAMES = ["sure.png", "doubtful.png", "refused.png", MARKUP]
CHOICES = [
    Choice(0, "segmenter", 0.99),
    Choice(1, "segmenter", 0.6),
    Choice(2, "none", 0.1),
    Choice(3, "segmenter", 0.8),
]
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
        self.loads, self.embedded, self.prompts = 0, [], []
        self.failure, self.downloaded = None, Event()
        self.downloaded.set()

    def load(self, name):
        self.loads += 1
        self.downloaded.wait()
        if self.failure:
            raise MirnetError(self.failure)
        return self

    def embed(self, photo):
        self.embedded.append(int(photo[0, 0, 0]))
        return photo

    def outline(self, embedding, inside, outside):
        self.prompts.append((inside, outside))
        return SimpleNamespace(mask=np.any([disc(*point) for point in inside], axis=0))


def write_photos(root, names):
    photos = [
        cv2.imencode(".png", np.full((HEIGHT, WIDTH, 3), row, np.uint8))[1].tobytes() for row in range(len(names))
    ]
    entries = [Entry("clinic", name, "train", False) for name in names]
    write_pack(root / paths.FIT_PHOTOS, zip(entries, photos, [None] * len(names), strict=True))


@pytest.fixture
def root(tmp_path):
    """The files of a study after its masks stage, in the places where the stages put them."""
    write_json(tmp_path / ".mirnet.json", {"format": FORMAT})
    (tmp_path / "params.yaml").write_text("automask: {sam: my-sam}")
    write_photos(tmp_path, NAMES)
    write_masks(tmp_path / paths.MASKS, MASKS)
    pack = PhotoPack(tmp_path / paths.FIT_PHOTOS)
    for folder in (paths.MASK_REVIEW, paths.MANUAL_MASKS):
        (tmp_path / folder).mkdir(parents=True)
    manual = ManualMasks(tmp_path / paths.MANUAL_MASKS, pack.entries)
    write_review(tmp_path / paths.MASK_REVIEW, pack, MaskPack(tmp_path / paths.MASKS), manual, CHOICES, 0)
    digest = hashlib.md5((tmp_path / paths.FIT_PHOTOS).read_bytes()).hexdigest()
    stage = {"deps": [{"path": paths.FIT_PHOTOS.as_posix(), "md5": digest}]}
    write_json(tmp_path / "dvc.lock", {"stages": {"automask": stage, "masks": stage}})
    return tmp_path


@pytest.fixture
def sam(monkeypatch):
    monkeypatch.setattr(web, "_load_sam", (stand_in := StandInSam()).load)
    return stand_in


@pytest.fixture
def server(root, sam):
    with web.serving(web.open_review(root, "sam"), 0) as port:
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


@pytest.fixture(scope="module")
def browser():
    if not BROWSER and not os.environ.get("CI"):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def visit(browser, server):
    """Opens the page, which must raise no error, run no script of a name's, and ask no other host."""
    faults = []

    def keep_here(route):
        if route.request.url.startswith(server.address):
            route.continue_()
        else:
            faults.append(route.request.url)
            route.abort()

    def open_page(width=1200, height=800):
        page = stack.enter_context(browser.new_page(viewport={"width": width, "height": height}))
        page.route("**/*", keep_here)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(server.address)
        return settled(page)

    with ExitStack() as stack:
        yield open_page
    assert faults == []


def settled(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settled(page)


def click(page, x, y, **options):
    frame = page.locator("#photo").bounding_box()
    scale = frame["width"] / WIDTH
    page.mouse.click(round(frame["x"] + (x + 0.5) * scale), round(frame["y"] + (y + 0.5) * scale), **options)


@pytest.mark.parametrize(("width", "height", "tolerance"), [(1200, 800, 0), (360, 640, 1)])
def test_a_click_lands_on_its_pixel_and_the_pipeline_reads_the_outline(visit, root, sam, width, height, tolerance):
    page = visit(width, height)
    expect(page.locator("#origin")).to_contain_text("found no tongue. 未检测到舌体")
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
    expect(page.locator("#count")).to_contain_text("2 / 4 · Corrected 已校正 1")
    settled(page)
    assert files(root) == ["clinic/refused.png"]
    assert np.array_equal(saved(root)[2], disc(*point))
    assert eventually(lambda: sam.embedded == [2, 1, 3])


def test_a_first_click_outside_starts_from_the_mask_and_can_be_undone(visit, root, sam):
    page = visit()
    click(page, 50, 50, button="right")
    expect(page.locator("#alert")).to_contain_text("Click on the tongue first")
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
    press(page, "a")
    expect(page.locator("#name")).to_have_text(f"clinic/{MARKUP}")
    press(page, "a", "a")
    expect(page.locator("#status")).to_contain_text("last photo")
    masks = saved(root)
    assert all(np.array_equal(masks[row], mask) for row, mask in enumerate(MASKS))


def test_her_own_mask_comes_last_and_is_replaced_only_if_she_says_so(visit, root):
    write_json(root / paths.MANUAL_MASKS / "refused.json", LABELME)
    page = visit()
    press(page, "ArrowRight", "ArrowRight", "ArrowRight", "a")
    expect(page.locator("#name")).to_have_text("clinic/refused.png")
    expect(page.locator("#origin")).to_contain_text("Already corrected")
    for answer, left in (("#keep", "refused.json"), ("#replace", "clinic/refused.png")):
        page.keyboard.press("n")
        expect(page.locator("#earlier")).to_have_text("refused.json")
        page.click(answer)
        settled(page)
        assert files(root) == [left]
    assert not saved(root)[2].any()
    press(page, "ArrowLeft")
    expect(page.locator("#name")).to_have_text("clinic/sure.png")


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
    assert ask("GET", "/queue").status == 405
    assert ask("POST", "/save", **{"Content-Length": "5000000"}).status == 413


def test_a_request_that_makes_no_sense_saves_nothing(server, root):
    for request in ([], {}, {"name": "clinic/sure.png", "mask": ""}, {"name": "clinic/sure.png", "mask": "AAAA"}):
        assert post(server, "/save", request) == 400
    assert post(server, "/save", {"name": "../elsewhere", "mask": None}) == 409
    assert files(root) == []


@pytest.mark.parametrize("name", ["clinic/sure.png", "SURE.png", "sure.nii.gz"])
def test_a_file_that_she_saves_during_the_review_is_hers_too(root, name):
    review = web.open_review(root, "sam")
    assert review.save("clinic/sure.png", None) == review.save("clinic/sure.png", None) == {"saved": "clinic/sure.png"}
    own = (root / paths.MANUAL_MASKS / "clinic/sure.png").rename(root / paths.MANUAL_MASKS / name)
    own.write_bytes(b"hers")
    assert name in review.show("clinic/sure.png")["problem"].replace(os.sep, "/")
    assert review.save("clinic/sure.png", None) == {"earlier": name}
    assert (files(root), own.read_bytes()) == ([name], b"hers")
    review.save("clinic/sure.png", None, replace=name)
    assert files(root) == ["clinic/sure.png"]


def test_nothing_is_saved_that_would_stop_the_pipeline(root):
    write_masks(root / paths.MASKS, [~NOTHING] * 4)
    review = web.open_review(root, "sam")
    with pytest.raises(MirnetError, match="corners"):
        review.save("clinic/sure.png", review.show("clinic/sure.png")["outline"]["mask"])
    write_photos(root, ["a.png", "A.png", "b.png", "b.jpg"])
    review = web.open_review(root, "sam")
    with pytest.raises(MirnetError, match="several photos"):
        review.save("clinic/a.png", None)
    review.save("clinic/b.jpg", None)
    assert list(saved(root)) == [3]


# The command.


def origins(review):
    return [(item["name"], review.show(item["name"])["origin"]) for item in review.queue()]


def test_after_a_failed_stage_the_rejected_drafts_come_first(root, capsys):
    (root / paths.MASKS).unlink()
    for row, agreement, fault in ((0, 0.99, ""), (1, 0.8, "ragged outline"), (2, 0, "nothing found")):
        (root / f"{row}.png").write_bytes(encode_mask(MASKS[row]))
        write_json(root / f"{row}.json", {"row": row, "agreement": agreement, "fault": fault})
    write_drafts(root / paths.DRAFTS, [0, 1, 2], root)
    review = web.open_review(root, "sam")
    assert "has not finished" in capsys.readouterr().err
    assert [origin for _, origin in origins(review)] == ["rejected", "missing", "missing", "draft"]
    review.save("clinic/doubtful.png", review.show("clinic/doubtful.png")["outline"]["mask"])
    assert np.array_equal(saved(root)[1], MASKS[1])


def test_masks_of_an_earlier_pack_are_not_drawn_on_other_photos(root):
    write_photos(root, NAMES[::-1])
    assert {origin for _, origin in origins(web.open_review(root, "sam"))} == {"missing"}


def test_the_command_says_why_it_cannot_start(root, monkeypatch):
    monkeypatch.chdir(root)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(MirnetError, match=r"is in use.*--port"):
        command.review(taken.getsockname()[1])
    (root / paths.FIT_PHOTOS).unlink()
    with pytest.raises(MirnetError, match="dvc repro masks"):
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
    with watched("review", "--port", free_port, cwd=root / "data") as process:
        assert "my-sam. Nothing is downloaded" in process.stdout.readline()
        server = SimpleNamespace(server_port=free_port, address=process.stdout.readline().split()[1])
        assert post(server, "/save", {"name": "clinic/sure.png", "mask": None}) == 200
        process.send_signal(signal.SIGINT)
    assert "1. Run `dvc repro`" in process.output
    Study(root).git("add", "--all")
    in_git = Study(root).git("ls-files").split()
    assert {"data/manual_masks.dvc", "manual_masks.lock"} <= set(in_git)
    assert not any("sure" in name or b"sure" in (root / name).read_bytes() for name in in_git)
