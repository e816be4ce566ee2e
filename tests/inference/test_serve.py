"""The page, in a real browser."""

import os
import shutil
import signal
import subprocess

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from mirnet_core import Prediction
from mirnet_core.datasets.demo.drawing import draw_photo
from mirnet_core.inference.web.server import findings_html
from mirnet_core.labels.schema import BUILT_IN, Schema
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
    command, environment = ["mirnet", "serve", "--port", str(free_port)], {"TMPDIR": str(tmp_path / "temporary")}
    with subprocess.Popen(command, cwd=finished.root, env=finished.environment | environment, stdout=-1) as server:
        try:
            assert any(line.startswith(b"Open http") for line in server.stdout)
            yield f"http://127.0.0.1:{free_port}"
        finally:
            server.send_signal(signal.SIGTERM)


@pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="needs chromium")
def test_the_page_shows_findings_keeps_no_upload_and_reaches_no_other_host(address, tmp_path):
    Image.fromarray(DRAWN.photo // 4).save(tmp_path / "dark.png")
    (tmp_path / "broken.jpg").write_text("no photo")
    (tmp_path / "large.jpg").write_bytes(bytes(32_000_000))
    elsewhere = []

    def keep_here(route):
        if route.request.url.startswith(address):
            route.continue_()
        else:
            elsewhere.append(route.request.url)
            route.abort()

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        expect.set_options(timeout=60_000)
        page.route("**/*", keep_here)
        page.goto(address)
        expect(page.locator(".notice")).to_contain_text("not a diagnosis")

        page.set_input_files("input[type=file]", tmp_path / "dark.png")
        expect(page.locator(".findings .maps img")).to_have_count(len(LABELS))
        for words in ("too dark", "Corrected crop", "cracks"):
            expect(page.locator(".findings")).to_contain_text(words)
        page.set_input_files("input[type=file]", tmp_path / "broken.jpg")
        expect(page.locator(".findings")).to_contain_text("cannot be read")
        expect(page.locator(".too-large")).to_be_hidden()
        page.set_input_files("input[type=file]", tmp_path / "large.jpg")
        expect(page.get_by_text("This file is over 30 MB")).to_be_visible()
        expect(page.locator(".findings")).to_be_hidden()
    assert elsewhere == []
    assert [path for path in (tmp_path / "temporary").rglob("*") if path.suffix in (".png", ".jpg")] == []


def test_a_finding_is_named_in_english_and_chinese():
    schema, drawn = Schema.load(BUILT_IN / "tongueatlas.yaml"), draw_photo(0, 0, 64)
    labels = {label: label == "shape.cracks" for label in schema.ids}
    result = Prediction(status="ok", labels=labels, probabilities=labels, mask=drawn.mask, crop=drawn.photo)
    assert 'Cracks <span lang="zh">裂纹舌</span>' in findings_html(result, drawn.photo, schema)
