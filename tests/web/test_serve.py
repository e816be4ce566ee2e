"""The page, in a real browser."""

import os
import shutil
import signal

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from mirnet_core import Prediction, Predictor
from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.labels.schema import BUILT_IN, Schema
from mirnet_core.web.server import findings_html
from tests.inference.privacy import watched
from tests.studies import LABELS

BROWSER = shutil.which("chromium")
DRAWN = draw_photo(3, 0, 96)


def test_a_labels_name_stays_text():
    schema = Schema(groups={"a": {"labels": {"b": "<script>x</script>"}}})
    result = Prediction(status="ok", labels={"a.b": True}, probabilities={"a.b": 1}, mask=DRAWN.mask, crop=DRAWN.photo)
    assert "&lt;script&gt;x" in findings_html(result, DRAWN.photo, schema)


@pytest.fixture
def address(finished, free_port, tmp_path):
    (tmp_path / "temporary").mkdir()
    with watched("serve", "--port", free_port, cwd=finished.root, TMPDIR=str(tmp_path / "temporary")) as server:
        line = server.stdout.readline()
        assert line.startswith("Open http"), line
        yield f"http://127.0.0.1:{free_port}"
        server.send_signal(signal.SIGINT)


# The text of whatever reaches beyond the window, or beyond its own box.
CUT_OFF = """() => [...document.querySelectorAll("#page *")].filter(each => {
    const box = each.getBoundingClientRect();
    const overflows = each.clientWidth && each.scrollWidth > each.clientWidth + 1 && each.tagName != "INPUT";
    return box.width && (box.left < 0 || box.right > innerWidth || overflows);
}).map(each => each.outerHTML.slice(0, 80))"""


@pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="needs chromium")
def test_the_page_on_a_phone(address, finished, tmp_path):
    """One server and one browser, since each is slow to start."""
    elsewhere = []

    def keep_here(route):
        if route.request.url.startswith(address):
            route.continue_()
        else:
            elsewhere.append(route.request.url)
            route.abort()

    Image.fromarray(DRAWN.photo // 4).save(tmp_path / "dark.png")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER).new_context(
            viewport={"width": 360, "height": 740}
        )
        expect.set_options(timeout=60_000)
        browser.route("**/*", keep_here)
        (page := browser.new_page()).goto(address)
        expect(page.locator(".notice")).to_contain_text("not a diagnosis")
        assert page.evaluate("gradio_config.run_history") is False
        one_photo_is_shown_whole_and_a_finding_opens_its_map(page, tmp_path / "dark.png")
        a_failed_upload_leaves_no_findings(page, tmp_path / "dark.png")
        several_files_are_each_named_and_give_predicts_table(page, tmp_path, finished.bundle)
        one_photo_may_be_sent_twice_at_once(page, tmp_path / "dark.png")
    assert elsewhere == []
    assert [path for path in (tmp_path / "temporary").rglob("*") if path.suffix in (".png", ".jpg", ".csv")] == []


def one_photo_is_shown_whole_and_a_finding_opens_its_map(page, photo):
    page.set_input_files("input[type=file]", photo)
    expect(page.locator(".maps img:visible")).to_have_count(len(LABELS))
    for words in (photo.name, "too dark", "Corrected crop", "cracks"):
        expect(page.locator(".findings")).to_contain_text(words)
    assert page.evaluate(CUT_OFF) == []
    (finding := page.locator("td button").last).click()
    expect(page.locator("dialog figcaption")).to_contain_text(finding.locator("span").first.inner_text())
    expect(page.locator("dialog")).to_contain_text("Cyan marks")
    assert page.locator("dialog img").bounding_box()["width"] > 300
    assert page.evaluate(CUT_OFF) == []
    page.keyboard.press("Escape")


def a_failed_upload_leaves_no_findings(page, photo):
    page.route("**/upload*", lambda route: route.abort(), times=1)
    page.set_input_files("input[type=file]", photo)
    expect(page.locator(".findings")).to_contain_text("could not be sent")
    expect(page.locator(".findings table")).to_have_count(0)


def several_files_are_each_named_and_give_predicts_table(page, folder, bundle):
    names = ["=1+1 & 舌象_" + "long_" * 20 + ".png", "grey.png", "broken.jpg", "large.jpg"]
    Image.fromarray(DRAWN.photo).save(folder / names[0])
    Image.fromarray(DRAWN.photo).convert("L").save(folder / "grey.png")
    (folder / "broken.jpg").write_text("no photo")
    (folder / "large.jpg").write_bytes(bytes(32_000_000))
    page.set_input_files("input[type=file]", [folder / name for name in names])
    expect(page.locator(".findings h2")).to_have_text(names)
    expect(page.locator(".findings")).to_contain_text(["Corrected crop", "no colour", "cannot be read", "over 30 MB"])
    with page.expect_download() as download:
        page.get_by_text("Download CSV").click()
    assert page.evaluate(CUT_OFF) == []
    table = pd.read_csv(download.value.path())
    assert table["photo"].tolist() == [f"./{names[0]}", *names[1:]]
    assert table["status"].tolist() == ["ok", "ok", "unreadable", "unreadable"]
    expected = Predictor.load(bundle).predict(folder / names[0]).probabilities
    assert {label: table[f"{label}.p"][0] for label in LABELS} == pytest.approx(expected, abs=1e-5)


def one_photo_may_be_sent_twice_at_once(page, photo):
    """Both uploads are on the server before either is analysed."""
    (other := page.context.new_page()).goto(page.url)
    held = []
    for each in (page, other):
        each.route("**/component_server*/**", lambda route: held.append(route), times=1)
        with each.expect_request("**/component_server*/**"):
            each.set_input_files("input[type=file]", photo)
    while len(held) < 2:
        page.wait_for_timeout(20)
    for route, each in zip(held, (page, other), strict=True):
        route.continue_()
        expect(each.locator(".findings")).to_contain_text("Corrected crop")


@pytest.mark.parametrize(
    ("probability", "uncertain", "shown"),
    [(0.8, (), []), (0.3, (), ["under 50%", "低于 50%"]), (0.8, ("a",), ["Uncertain</b> means", "不确定</b>表示"])],
)
def test_uncertain_and_findings_under_half_are_explained_in_both_languages(probability, uncertain, shown):
    answer = {"labels": {"a.b": True}, "probabilities": {"a.b": probability}, "uncertain": uncertain}
    result = Prediction(status="ok", mask=DRAWN.mask, crop=DRAWN.photo, **answer)
    html = findings_html(result, DRAWN.photo, Schema(groups={"a": {"labels": {"b": "B"}}}))
    explanations = ["under 50%", "低于 50%", "Uncertain</b> means", "不确定</b>表示"]
    assert [words for words in explanations if words in html] == shown


def test_a_finding_is_named_in_english_and_chinese():
    schema, drawn = Schema.load(BUILT_IN / "tongueatlas.yaml"), draw_photo(0, 0, 64)
    labels = {label: label == "shape.cracks" for label in schema.ids}
    result = Prediction(status="ok", labels=labels, probabilities=labels, mask=drawn.mask, crop=drawn.photo)
    assert 'Cracks <span lang="zh">裂纹舌</span>' in findings_html(result, drawn.photo, schema)
