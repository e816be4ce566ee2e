"""`mirnet serve`: the page in a real browser, with a stand-in for the model, and the command with a real one."""

import json
import re
import signal
import socket
from base64 import b64encode
from dataclasses import replace
from http.client import HTTPConnection
from io import BytesIO, StringIO
from threading import Event
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from mirnet_core import Prediction, Predictor
from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.imaging.advice import ADVICE
from mirnet_core.labels.schema import BUILT_IN, Schema
from mirnet_core.web.chinese import ADVICE_IN_CHINESE
from mirnet_core.web.rendering import render
from mirnet_core.web.server import PredictionPage, findings_html
from tests.inference.privacy import watched

DRAWN = draw_photo(3, 0, 96)
SCHEMA = Schema.load(BUILT_IN / "tonguexpert.yaml")
PROBABILITIES = dict.fromkeys(SCHEMA.ids, 0.001) | {
    **dict.fromkeys(["coating.greasy", "coating_color.white", "body_color.dark", "tooth_marks.none"], 0.998),
    **{"fissure.none": 0.2, "fissure.light": 0.401, "fissure.severe": 0.399},
}
GOOD = Prediction(
    status="ok",
    labels={label: probability > 0.4 for label, probability in PROBABILITIES.items()},
    probabilities=PROBABILITIES,
    mask=DRAWN.mask,
    crop=DRAWN.photo,
    evidence={label: DRAWN.mask * np.float32("color" not in label) for label in SCHEMA.ids},
)
DARK = replace(GOOD, warnings=("too_dark",), uncertain=("body_color",))


class StandIn:
    """A predictor that goes by a photo's brightness, and that waits while `free` is cleared."""

    labels, target = SCHEMA.ids, "tongue"

    def __init__(self):
        self.free = Event()
        self.free.set()

    def predict(self, photo, explain):
        self.free.wait()
        if not photo.any():
            return Prediction(status="no_tongue", warnings=("too_dark",))
        return DARK if photo.max() < 64 else GOOD


@pytest.fixture(scope="module")
def server():
    predictor, manifest = StandIn(), SimpleNamespace(synthetic=False, max_side=1024, label_schema=SCHEMA)
    with PredictionPage(predictor, manifest).serving(0) as port:
        yield SimpleNamespace(address=f"http://127.0.0.1:{port}", free=predictor.free)


def file(name, content=DRAWN.photo, kind="PNG", **options):
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(encoded := BytesIO(), kind, **options)
        content = encoded.getvalue()
    return {"name": name, "mimeType": "image/png", "buffer": content}


def upload(page, *files):
    page.set_input_files("#files", files)
    expect(page.locator("section h2")).to_have_text([each["name"] for each in files])
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def table(page):
    with page.expect_download() as download:
        page.click("#download")
    return pd.read_csv(download.value.path())


def shows(locator, words):
    expect(locator).to_contain_text(words, use_inner_text=True)


# Whatever reaches beyond the window, or beyond its own box.
CUT_OFF = """() => [...document.querySelectorAll("body :not(svg *, input)")].filter(each => {
    const box = each.getBoundingClientRect();
    const overflows = each.clientWidth && each.scrollWidth > each.clientWidth + 1;
    return box.width && (box.left < 0 || box.right > innerWidth || overflows);
}).map(each => each.outerHTML.slice(0, 80))"""


def test_a_slip_on_a_picture_leaves_the_batch_and_a_dropped_file_replaces_it(tabs, server, tmp_path):
    page = tabs(server.address)
    upload(page, file("a.png"), file("b.png"))
    # Playwright's own mouse takes drags over, and so would hide the fault.
    chrome, box = page.context.new_cdp_session(page), page.locator("section img").first.bounding_box()
    x, y = box["x"] + 50, box["y"] + 50
    page.evaluate("addEventListener('dragstart', event => window.dragged = !event.defaultPrevented)")
    for kind, slip in (("mousePressed", 0), ("mouseMoved", 5), ("mouseMoved", 10), ("mouseReleased", 10)):
        chrome.send(
            "Input.dispatchMouseEvent", {"type": kind, "x": x + slip, "y": y, "button": "left", "clickCount": 1}
        )
    assert page.evaluate("window.dragged") is False
    expect(page.locator("#large h2")).to_have_text("a.png")
    expect(page.locator("section h2")).to_have_text(["a.png", "b.png"])

    Image.fromarray(DRAWN.photo).save(tmp_path / "dropped.png")
    dragged = {"items": [], "files": [str(tmp_path / "dropped.png")], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        chrome.send("Input.dispatchDragEvent", {"type": kind, "x": x, "y": y, "data": dragged})
    expect(page.locator("section h2")).to_have_text(["dropped.png"])
    expect(page.locator("#large")).to_be_hidden()


def test_a_poor_photo_gets_its_cause_and_remedy_and_what_it_harms_looks_unreliable(tabs, server):
    page = tabs(server.address, 360, 740)
    shows(page.locator(".notice"), "not a diagnosis")
    expect(page.locator(".good svg")).to_be_in_viewport()
    upload(page, file("dark.png", DRAWN.photo // 4), file("black.png", DRAWN.photo * 0))
    dark, black = page.locator("section").all()
    for section, code in ((dark, "too_dark"), (black, "no_tongue"), (black, "too_dark")):
        shows(section, f"{ADVICE[code].problem} {ADVICE[code].remedy}")
    harmed, unharmed = (dark.locator("tr", has_text=group) for group in ("Body colour", "Tooth marks"))
    shows(harmed, "not reliable")
    assert "%" not in harmed.inner_text()
    shows(unharmed.locator("b"), ">99%")
    expect(page.locator(".good svg")).to_be_hidden()
    black.locator("a").click()
    expect(page.locator(".good svg")).to_be_in_viewport()
    assert page.evaluate(CUT_OFF) == []


def test_a_large_map_keeps_its_group_and_mark_and_grades_are_shown_together(tabs, server):
    page = tabs(server.address, 360, 740)
    upload(page, file("dark.png", DRAWN.photo // 4))
    expect(page.locator(".maps img:visible")).to_have_count(len(SCHEMA.ids))
    shows(page.locator("tr", has_text="Fissures"), "none 20% · light 40% · severe 40%")
    assert "absent" not in page.inner_text("section")
    large = page.locator("#large")
    page.locator("tr", has_text="Body colour").locator("button").click()
    for words in ("dark.png", "Body colour ⚠ not reliable", "dark (found)", "The map is blank because"):
        shows(large, words)
    assert large.locator("img").bounding_box()["width"] > 300
    assert page.evaluate(CUT_OFF) == []
    page.keyboard.press("Escape")
    page.locator("tr", has_text="Fissures").locator("button").click()
    shows(large, "Cyan marks")
    assert not re.search("blank|reliable", large.inner_text())


def test_each_file_says_in_her_language_what_became_of_it_and_the_table_agrees(tabs, server):
    page = tabs(server.address, 360, 740)
    page.click("#language")
    page.reload()
    frames = file("frames.tif", kind="TIFF", save_all=True, append_images=[Image.fromarray(DRAWN.photo)])
    odd = "=1+1 <b>& 舌象_" + "long_" * 20 + ".png"
    files = [file("lost.png"), file(odd), frames, file("broken.jpg", b"no photo"), file("empty.jpg", b"")]
    page.evaluate("document.querySelector('#files').dataset.mostBytes = 100000")
    page.route("**/findings", lambda route: route.abort(), times=1)
    upload(page, *files, file("large.jpg", bytes(100_001)))
    shows(page.locator("section"), ["未能上传", "裂纹", "含有 2 帧", "不是 JPEG", "文件是空的", "超过 30 MB"])
    shows(page.locator("#status"), "共 6 张，已完成 4 张。2 张未能分析")
    assert page.evaluate(CUT_OFF) == []
    rows = table(page)
    assert rows["photo"].tolist() == [f"./{odd}", "frames.tif", "broken.jpg", "empty.jpg"]
    assert rows["status"].tolist() == ["ok", "ok", "unreadable", "unreadable"]
    assert "2 frames" in rows["warnings"][1]

    server.free.clear()
    page.click("#retry")
    shows(page.locator("section .working"), "正在分析")
    assert page.evaluate("document.getAnimations().length")
    server.free.set()
    shows(page.locator("#status"), "已完成 5 张。1 张未能分析")
    assert table(page)["photo"][0] == "lost.png"


def test_all_advice_is_in_chinese_too():
    assert ADVICE_IN_CHINESE.keys() == ADVICE.keys()


@pytest.mark.parametrize(("warnings", "shown"), [((), True), (("blurred",), False)])
def test_an_unreliable_group_shows_its_grades_unless_the_photo_is_at_fault(warnings, shown):
    html = findings_html(replace(GOOD, uncertain=("fissure",), warnings=warnings), DRAWN.photo, SCHEMA, "tongue")
    assert ("40%" in html) == shown


def test_a_labels_name_stays_text():
    schema = Schema(groups={"a": {"labels": {"b": "<script>x</script>"}}})
    result = replace(GOOD, labels={"a.b": True}, probabilities={"a.b": 1}, evidence={"a.b": np.ones((96, 96))})
    assert "&lt;script&gt;x" in findings_html(result, DRAWN.photo, schema, "tongue")


@pytest.mark.parametrize("target", [None, "skin <lesion>"])
def test_a_model_of_something_else_speaks_of_no_tongue(target):
    schema = Schema(groups={"a": {"labels": {"b": "B"}}})
    answer = {"labels": {"a.b": True}, "probabilities": {"a.b": 1}, "evidence": {"a.b": np.ones((96, 96))}}
    html = findings_html(replace(GOOD, warnings=tuple(ADVICE), **answer), DRAWN.photo, schema, target)
    html += render("predict.html", target, note="", synthetic=False, megabytes=30)
    assert not re.search("tongue|mouth|舌|<lesion>", html, re.IGNORECASE)
    assert ("outline" in html) == bool(target)


def test_the_command_ignores_a_proxy_keeps_no_upload_and_answers_as_predict_does(finished, free_port, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        port = proxy.getsockname()[1]
        proxies = {"http_proxy": f"127.0.0.1:{port}", "all_proxy": f"socks://127.0.0.1:{port}", "no_proxy": "[::1]"}
        variables = {"TMPDIR": str(tmp_path), "PROXY_PORT": str(port), **proxies}
        with watched("serve", "--port", free_port, cwd=finished.root, **variables) as command:
            address = command.stdout.readline().split()[1]
            request = json.dumps({"name": "a.png", "content": b64encode(file("")["buffer"]).decode()})
            connection = HTTPConnection("127.0.0.1", free_port)
            connection.request("POST", "/findings", request, {"Origin": address})
            answer = json.load(connection.getresponse())
            assert [path for path in tmp_path.rglob("*") if path.suffix in (".png", ".csv")] == []
            command.send_signal(signal.SIGINT)
    row = pd.read_csv(StringIO(answer["header"] + answer["row"])).iloc[0]
    expected = Predictor.load(finished.bundle).predict(DRAWN.photo).probabilities
    assert {label: row[f"{label}.p"] for label in expected} == pytest.approx(expected, abs=1e-5)
