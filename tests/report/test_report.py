import os
import re
import shutil
import subprocess
import unicodedata
from base64 import b64decode
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO, StringIO
from threading import Thread
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from playwright.sync_api import expect, sync_playwright
from sklearn.metrics import cohen_kappa_score

from mirnet_core.datasets.folds import Fold
from mirnet_core.files import read_json
from mirnet_core.labels.graph import GraphSettings, build_graph
from mirnet_core.labels.schema import Schema
from mirnet_core.report.figures import _label_graph
from mirnet_core.report.outdated import stylesheet
from mirnet_core.report.page import write_report
from mirnet_core.report.participants import splits
from mirnet_core.version import __version__
from stages import report
from tests.report.simulated_study import as_the_report_stage, read_study, write_study

pytestmark = pytest.mark.filterwarnings("error")

TEXT = '<b id="user">a & b</b> $x^2$ {{ 7 }}'
SCHEMA = Schema.parse(
    {
        "name": TEXT,
        "groups": {
            "body": {
                "zh": "舌色",
                "exclusive": True,
                "ordered": True,
                "labels": {"pale": {"zh": "淡白舌"}, "pink": TEXT, "_red": ""},
            },
            "items": {"name": TEXT, "labels": ["thin", "enlarged"]},
            "surface": ["cracks"],
        },
    },
    "the test's schema",
)
FIGURES = ["confusion", "flow", "label_graph", "precision_recall", "reliability", "roc", "training"]


class Page(HTMLParser):
    def __init__(self, path, printed=""):
        super().__init__()
        self.source, self.folder, self.printed = path.read_text(encoding="utf-8"), path.parent, printed
        self.tags, self.attributes, self._text = set(), [], []
        self.feed(self.source)
        self.text = " ".join(" ".join(self._text).split())
        self.images = [value for name, value in self.attributes if name == "src"]
        self.figures = {path.stem: path.read_bytes() for path in self.folder.glob("figures/*.svg")}
        self.files = {path: path.read_bytes() for path in self.folder.glob("[tf]*s/*")}

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self._text.append(data)

    def table(self, name):
        return pd.read_csv(BytesIO(self.files[self.folder / f"tables/{name}.csv"]), index_col=0)


def run_stage(folder, photos=True):
    for outputs in ("tables", "figures", "photos"):  # as DVC does
        shutil.rmtree(folder / "metrics" / outputs, ignore_errors=True)
    with as_the_report_stage(folder, photos), redirect_stdout(StringIO()) as printed:
        report.main()
    return Page(folder / "metrics/report.html", printed.getvalue())


def texts(svg):
    return list(ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text"))


def words(svg):
    return " ".join(element.text for element in texts(svg))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_study(folder, SCHEMA, text=TEXT)
    return folder


@pytest.fixture(scope="module")
def page(folder):
    return run_stage(folder)


@pytest.fixture(scope="module")
def photos(page):
    return Page(page.folder / "photos/index.html")


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing the charts takes most of the stage's time."""
    monkeypatch.setattr("mirnet_core.report.figures.render", lambda draw, caveats: " ".join(caveats))


def test_the_stage_ends_with_the_score_the_baselines_the_page_and_the_next_step(folder, page):
    test = read_json(folder / "metrics/detail/test.json")
    colour, commonest = (test["baselines"][key]["figures"]["macro_f1"] for key in ("colour", "commonest"))
    span = "{low:.3f} to {high:.3f}".format(**test["intervals"]["macro_f1"])
    lines = page.printed.strip().splitlines()
    assert lines[0].startswith("Synthetic data")
    assert lines[1] == f"Macro F1 on 60 labelled test photos: {test['figures']['macro_f1']:.3f} (95% interval {span})."
    assert lines[2] == f"Baselines: commonest labels {commonest:.3f}, colour alone {colour:.3f}."
    assert (lines[4], lines[6].strip()) == ("Report: metrics/report.html", "mirnet init DIR --data PATH")


def test_the_effect_of_each_part_has_its_interval(folder, page):
    difference = read_json(folder / "metrics/detail/test.json")["effects"]["without_specialists"]["difference"]
    row = page.table("effects").loc["Without specialists"]
    assert row["Difference"] == pytest.approx(row["Macro F1"] - page.table("effects").loc["The model", "Macro F1"])
    assert [row["Difference: low"], row["Difference: high"]] == pytest.approx([difference["low"], difference["high"]])


def test_every_figure_is_in_the_page_and_saved_as_svg(page):
    assert sorted(page.figures) == FIGURES
    embedded = [b64decode(image.partition(",")[2]) for image in page.images if "svg" in image[:20]]
    assert sorted(embedded) == sorted(page.figures.values())


def test_the_page_gives_each_sources_kappa_and_the_model_beside_each_rater(folder, page):
    raters = read_json(folder / "metrics/detail/raters.json")
    assert [(card["photos"], card["model"]["Dr First"]["photos"]) for card in raters.values()] == [(180, 60), (20, 20)]
    assert (
        "body 舌色 180 {ties} {kappa:.2f} {low:.2f}–{high:.2f}".format(**raters["main"]["groups"]["body"]) in page.text
    )
    assert (
        "Rater 2 60 {rater_macro_f1:.3f} {model_macro_f1:.3f}".format(**raters["main"]["model"]["Dr First"])
        in page.text
    )


def test_the_page_gives_the_scored_figures(folder, page):
    test = read_json(folder / "metrics/detail/test.json")
    cards = [test, test["baselines"]["colour"], test["baselines"]["commonest"]]
    cells = [(card["figures"]["macro_recall"], *card["intervals"]["macro_recall"].values()) for card in cards]
    assert " ".join("{:.3f} {:.3f}–{:.3f}".format(*cell) for cell in cells) in page.text
    assert f"calibration error, is {test['calibration']['mean_error']:.3f}" in page.text
    assert f"would score about {test['calibration']['floor']:.3f}" in page.text
    assert "{gain:+.3f} (95% interval {low:+.3f} to {high:+.3f}).".format(**cards[1]["macro_f1_gain"]) in page.text
    assert "at most 7% wrong" in page.text
    assert "body 舌色 {coverage:.1%} {error_if_trusted:.1%}".format(**test["coverage"]["body"]) in page.text
    assert "On 60 labelled test photos of 30 subjects" in page.text
    assert "For research, not diagnosis." in page.text
    body = [card["groups"]["body"]["macro_f1"] for card in cards[:2]]
    assert page.table("groups").loc["body 舌色"].tolist()[:2] == pytest.approx(body)
    assert page.table("missed").loc["surface"].iloc[0] == test["groups"]["surface"]["missed_detections"]
    assert not re.findall(r"\w+\.[A-Z]\w*", page.text)  # a template's tag can swallow the space after a sentence


def test_every_table_and_figure_has_a_number_a_caption_and_a_file(page):
    for tag, kind, suffixes in (("table", "Table", "csv"), ("figure", "Figure", "svg|csv|jpg")):
        found = re.findall(rf"(?s)<{tag}\b.*?</{tag}>", page.source)
        assert len(found) > 5
        for number, html in enumerate(found, 1):
            link = re.search(
                rf'(?s)caption><strong>{kind} {number}\. .+?</strong>.+?href="([^"]+\.({suffixes}))"', html
            )
            assert (page.folder / link[1]).is_file()
    links, places = ({value for name, value in page.attributes if name == wanted} for wanted in ("href", "id"))
    assert {link[1:] for link in links if link.startswith("#")} <= places
    assert {"#methods", "suspect_labels.csv"} <= links
    assert all((page.folder / link).is_file() for link in links if "#" not in link and link != "settings.css")


def test_the_characteristics_and_the_flow_diagram_count_the_photos_of_each_split(folder, page):
    tested, table = pd.read_csv(folder / "metrics/predictions/test.csv"), page.table("characteristics")
    assert table.loc["Photos", ["Cross-validation", "Test", "External: clinic"]].tolist() == [120, 60, 20]
    expected = {
        "No tongue found": 1,
        "Sex: female": (tested["sex"] == "female").sum(),
        "Age": tested["age"].median(),
        "Age: not given": tested["age"].isna().sum(),
        "site: North": 20,
        "site: East": 0,
        "BMI": tested["BMI"].median(),
        "surface: cracks": tested["surface.cracks.true"].sum(),
    }
    assert table.loc[list(expected), "Test"].to_dict() == expected
    flow = words(page.figures["flow"])
    assert re.search("202 photos found.* 1 unreadable 1 linked to a test photo 200 photos included", flow)
    assert "Test 60 photos 30 subjects 1 with no tongue found" in flow


def test_photos_that_only_train_are_counted_under_cross_validation(folder):
    rows = np.arange(120)  # the last 20 were suggested for labelling, so no fold scores them
    folds = [Fold(0, rows[60:], rows[50:60], rows[:50]), Fold(1, np.r_[10:50, 100:120], rows[:10], rows[50:100])]
    assert len(splits(replace(read_study(folder), folds=folds))[0].truth) == 120


def test_a_rare_value_is_hidden_however_a_source_spells_its_column(folder):
    study = read_study(folder)
    assert [study.is_rare("TOWN", value) for value in ("patient-village", "city")] == [True, False]


def test_each_label_has_its_counts_and_accuracy_and_the_weakest_has_the_first_mistakes(folder, page, photos):
    tested = pd.read_csv(folder / "metrics/predictions/test.csv")
    true, said = tested["surface.cracks.true"] == 1, tested["surface.cracks"] == 1
    counts = [(true & said).sum(), (~true & said).sum(), (true & ~said).sum(), (~true & ~said).sum()]
    assert page.table("labels").loc["surface: cracks"].tolist()[:4] == counts
    accuracy = page.table("accuracy").loc["surface: cracks"]
    assert accuracy["NPV: low"] < accuracy["NPV"] == pytest.approx(counts[3] / (~said).sum())
    weakest = page.table("labels").dropna(subset="Threshold")["F1"].argmin()  # a group has none
    first = re.search(r'(?s)<figure id="mistakes-(\d+)".*?</figure>', photos.source)
    assert (int(first[1]), "image/jpeg" in first[0]) == (weakest, True)
    assert f'<a href="photos/index.html#mistakes-{weakest}">' in page.source


def test_a_subgroups_row_has_its_own_scores_under_each_heading(folder, page):
    card = read_json(folder / "metrics/detail/validation_subgroups.json")["site"]["North"]
    row = page.table("subgroups_validation").loc["site: North", ["Photos", "Macro F1", "Colour alone"]]
    assert row.tolist() == pytest.approx([40, card["figures"]["macro_f1"], card["baselines"]["colour"]["macro_f1"]])


def test_camera_changes_and_ordered_grades_have_their_tables_and_their_methods(folder, page):
    blurred = read_json(folder / "metrics/detail/robustness.json")["changes"]["blur"]
    assert page.table("cameras").loc["Blur", "Difference: low"] == pytest.approx(blurred["difference"]["low"])
    assert page.table("cameras_by_group").loc["surface", "Blur"] == pytest.approx(blurred["groups"]["surface"])
    tested = pd.read_csv(folder / "metrics/predictions/test.csv").query("status == 'ok'")
    true, said = (tested[[label + end for label in SCHEMA.ids[:3]]].to_numpy().argmax(1) for end in (".true", ""))
    kappa = cohen_kappa_score(true, said, weights="quadratic")
    assert page.table("grades")["Quadratic kappa"].to_dict() == {"body 舌色": pytest.approx(kappa)}
    assert re.search(r"kappa with quadratic weights \[\d+\]\..* robustness, 60 test photographs", page.text)


def test_the_methods_describe_the_model_that_was_scored(page):
    methods = page.files[page.folder / "tables/methods.txt"].decode()
    assert f"version {__version__}" in methods
    assert f"applies to one source. {TEXT}" in methods
    assert "We trained 2 models, one for each fold and seed" in methods
    assert "those of the first alone" in methods
    assert f"this regression contributed to body and {TEXT}: thin." in methods
    assert "In the final model, no specialist was used." in methods
    text, references = methods.rsplit("\n\n", 1)
    assert list(dict.fromkeys(re.findall(r"\[\d+\]", text))) == [line.split()[0] for line in references.splitlines()]


def test_every_item_of_both_checklists_is_listed(page):
    table = page.table("checklists")
    claim, tripod = (re.findall(r"(\d+)([a-g]?)", " ".join(table[name])) for name in ("CLAIM", "TRIPOD+AI"))
    assert sorted(int(number) for number, _ in claim) == list(range(1, 45))
    assert ({int(number) for number, _ in tripod}, len(set(tripod))) == (set(range(1, 28)), len(tripod))
    assert table.loc[table["TRIPOD+AI"].str.contains("9b"), "Left to the author"].str.startswith("All").all()


def test_a_related_pair_is_drawn_as_wide_as_it_is_common():
    schema = Schema.parse({"groups": {"g": ["a", "b", "c"]}, "rules": {"related": [["g.a", "g.c"]]}}, "the test")
    truth = np.array([[1, 1, 0]] * 9 + [[1, 0, 1]], np.int8)
    study = SimpleNamespace(schema=schema, fit_truth=truth, folds=[SimpleNamespace(train=np.arange(10))])
    study.graph, study.settings = build_graph(truth, schema, GraphSettings()), {"graph.edits": True}
    study.full_names = dict(zip(schema.ids, "abc", strict=True))
    _label_graph(figure := Figure(), study)
    lines = figure.axes[0].collections[0]
    assert lines.get_linewidths() == pytest.approx([3.3, 0.3 + 3 / 9])
    assert [dashes is not None for _, dashes in lines.get_linestyles()] == [False, True]


def test_drafts_are_counted_and_called_model_made(page):
    assert "Source Drafted From a given box Kept Rejected main 4 0 3 ragged outline: 1" in page.text


def test_the_page_needs_no_network_and_runs_only_its_own_script(page):
    assert not page.tags & {"iframe", "object", "embed", "form", "base"}
    assert all(image.startswith("data:image/") for image in page.images)
    assert not [value for name, value in page.attributes if name == "href" and re.search(r":|^/|\.\.", value)]
    assert not re.search(r"url\(|@import|https?:", page.source)
    assert re.search(r"content=\"default-src 'none';.* script-src 'sha256-[^ ]+'\"", page.source)
    for svg in page.figures.values():
        assert not re.search(rb'(href="|url\()[^#]', svg)


def test_users_text_stays_text(page, photos):
    assert "b" not in page.tags | photos.tags
    assert f"patient-x.jpg: {TEXT}" in photos.text
    assert "“body: pale 淡白舌” is rare" in photos.text
    assert f"remark {TEXT}" in page.text
    assert f"body: {TEXT}" in words(page.figures["label_graph"])
    assert "_red" in words(page.figures["precision_recall"])


def test_chinese_is_left_as_text_for_the_readers_fonts(page):
    assert "pale 淡白舌" in page.text
    for name in ("confusion", "precision_recall", "reliability", "label_graph"):
        assert "淡白舌" in words(page.figures[name])


@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_says_inside_its_frame_that_it_is_synthetic_and_has_no_other_note(page, name):
    svg = page.figures[name]
    assert words(svg).endswith("Synthetic data: no evidence of accuracy.")
    _, _, width, height = map(float, ElementTree.fromstring(svg).get("viewBox").split())
    x, y = (float(texts(svg)[-1].get(axis)) for axis in "xy")
    assert 0 < x < width
    assert height - 20 < y < height


def test_two_runs_give_the_same_bytes(folder, tmp_path, page):
    again = run_stage(shutil.copytree(folder, tmp_path / "copy"))
    assert (again.source, sorted(again.files.values())) == (page.source, sorted(page.files.values()))


IDENTIFYING = rb"patient-|subject-|Dr First|\.jpg|<image|JFIF|image/jpeg"


def test_the_report_its_folders_and_the_metrics_in_git_identify_nobody(page):
    in_git = [(page.folder / name).read_bytes() for name in ("test.json", "segmentation.json")]
    for content in (page.source.encode(), *page.files.values(), *in_git):
        assert not re.findall(IDENTIFYING, content)
    assert "Unreadable: 1" in page.text
    assert page.table("characteristics").loc["town: any other", "Test"] == 2  # the one subject of a village


def test_the_second_page_says_that_it_holds_photos_and_names(photos):
    assert re.search(r"<header>.*This page holds patients' photos, with faces, and file names", photos.source, re.S)
    assert {"worst_masks.jpg", "reconstructions.jpg"} <= {path.name for path in photos.files}
    assert re.search(r"patient-\d+\.jpg", photos.text)
    assert not re.findall(r"\w+\.[A-Z]\w*", photos.text)


@pytest.mark.usefixtures("undrawn")
def test_without_photos_the_second_page_is_empty(folder, tmp_path):
    page = run_stage(shutil.copytree(folder, tmp_path / "copy"), photos=False)
    (only,) = (page.folder / "photos").iterdir()
    assert not re.findall(IDENTIFYING, only.read_bytes())
    assert "photos/index.html" not in page.source


@pytest.mark.usefixtures("undrawn")
def test_a_study_without_labels_has_the_same_two_pages(folder, tmp_path):
    with as_the_report_stage(shutil.copytree(folder, tmp_path / "copy")):
        report.without_labels()
    assert not re.findall(IDENTIFYING, (tmp_path / "copy/metrics/report.html").read_bytes())
    assert b"image/jpeg" in (tmp_path / "copy/metrics/photos/index.html").read_bytes()


@pytest.mark.usefixtures("undrawn")
def test_real_photos_with_one_label_are_not_called_synthetic(tmp_path):
    schema = Schema.parse({"groups": {"leaf": ["rust"]}}, "the test's schema")
    settings = {"loss": "focal", "head": {"kind": "mlp"}, "decide": {"calibrate": False}, "backbone": {"name": "vgg"}}
    settings |= {"pretrain": {"enabled": False}, "segmenter": {"model": "none"}, "specialists": {"count": 0}}
    settings["automask"] = {"enabled": False}
    write_study(tmp_path, schema, external=0, folds=1, synthetic=False, settings=settings)
    page = run_stage(tmp_path)
    assert "ynthetic data" not in page.text + page.figures["roc"].decode() + page.printed
    assert not {"confusion", "label_graph"} & set(page.figures)
    assert "thresholds that the other four chose" in page.text
    assert re.search(
        r"encoder was the network “vgg”, initialised with its published weights.* the focal loss \[2\]", page.text
    )
    methods = page.text.partition("This text gives")[2].partition("Checklists")[0]
    assert not re.search(r"asl_|autoencoder|mask_ratio|DeepLab|graph attention|percentile:|Platt|rule", methods)


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("target", [None, "skin lesion"])
def test_a_study_of_other_photos_speaks_of_no_tongue(folder, tmp_path, target):
    with as_the_report_stage(folder):
        study = replace(report.read_study(), target=target)
    study.settings["automask.prompts"] = ["a lesion"]
    write_report(study, tmp_path)
    texts = [
        path.read_text(encoding="utf-8") for path in tmp_path.rglob("*") if path.suffix in (".html", ".csv", ".txt")
    ]
    assert not re.findall("(?i).{20}tongue.{20}", " ".join(texts))
    assert ("The skin lesion was outlined" if target else "classified whole") in " ".join(texts)


@pytest.mark.usefixtures("undrawn")
def test_a_test_set_with_no_label_is_explained(tmp_path):
    write_study(tmp_path, fit=30, test=9, external=4, labelled=False)
    page = run_stage(tmp_path)
    assert "No test figures." in page.text
    assert "there is no score" in page.printed
    assert not re.search(r"\bnan\b|\bNone\b(?! of)", page.text)


def test_a_test_set_of_one_refused_photo_gets_a_report(tmp_path):
    write_study(tmp_path, fit=30, test=1, external=0)
    text = run_stage(tmp_path).text
    assert "the model's macro F1 is 0.000" in text
    assert "does not show that the model does better" in text


# In a real browser. The study has two folds, an external source and refused photos.

BROWSER = shutil.which("chromium")
# The elements that reach past the window, hide part of their content, or spill text out of a cell.
CUT = """() => [...document.querySelectorAll("body *")].filter(each => {
    const box = each.getBoundingClientRect();
    const outside = box.left < -0.5 || box.right > document.documentElement.clientWidth + 0.5;
    return each.checkVisibility() && (outside || (each.clientWidth && each.scrollWidth > each.clientWidth + 1));
}).map(each => each.outerHTML.slice(0, 120))"""


@pytest.fixture(scope="module")
def window():
    if not (BROWSER and shutil.which("pdftotext")) and not os.environ.get("CI"):
        pytest.skip("needs chromium and pdftotext")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER).new_page(viewport={"width": 1280, "height": 800})


@pytest.fixture
def tab(window, page):
    """The report as it opens."""
    window.goto("about:blank")
    window.set_viewport_size({"width": 1280, "height": 800})
    window.goto((page.folder / "report.html").as_uri())
    return window


def unfold(tab, section):
    tab.locator(f"#{section} > summary").click()
    return tab.locator(f"#{section}")


def test_the_first_screen_says_what_to_do_and_each_step_has_its_command(tab):
    assert tab.locator("main > h2").all_inner_texts()[:3] == ["What to do next", "The score", "Whether to trust it"]
    steps = tab.locator("#steps li")
    expect(steps.last).to_be_in_viewport()
    assert re.search(r"(?s)were drawn.* still rising .*train.epochs=60", tab.inner_text("#steps"))
    assert [step.locator("code").inner_text().split()[0] in ("mirnet", "dvc") for step in steps.all()] == [True] * 5
    assert "Poor photos: 2 (blurred: 1, cut off: 2)." in unfold(tab, "photos").inner_text()


def test_the_served_methods_are_the_pages_and_are_not_garbled(tab, page):
    shown = unfold(tab, "methods").locator("p:not(.quiet), li").all_inner_texts()
    assert "Clopper–Pearson" in " ".join(shown)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=page.folder)) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            tab.goto(f"http://127.0.0.1:{server.server_port}/tables/methods.txt")
            served = tab.inner_text("body")
        finally:
            server.shutdown()
    assert [text for text in shown if text not in served] == []


def test_the_page_and_its_methods_count_the_corrected_photos(tab):
    assert "corrected in 1 of the 120 photos" in unfold(tab, "colour").inner_text()
    assert "a correction in 1 of the 120 photographs" in unfold(tab, "methods").inner_text()


@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_is_short_and_an_open_sections_heading_leads_back_to_the_others(tab, width):
    tab.set_viewport_size({"width": width, "height": 800})
    assert tab.evaluate("document.documentElement.scrollHeight") < (5 if width == 360 else 3) * 800
    unfold(tab, "labels").locator("#figure-roc").scroll_into_view_if_needed()
    expect(tab.locator("#labels > summary")).to_be_in_viewport()
    tab.mouse.click(width / 2, 15)
    expect(tab.locator("#errors > summary")).to_be_in_viewport()


def test_a_link_unfolds_its_section_and_an_enlarged_mistake_names_its_label(tab):
    tab.locator("#cautions a[href='#labels']").click()
    tab.locator("#table-labels a[href*='#mistakes']").last.click()
    expect(tab.locator(":target")).to_be_in_viewport()
    tab.locator(":target img").first.click()
    assert re.search(r"(?s)surface: cracks\. (Missed|False alarm).*patient-", tab.inner_text("dialog"))
    tab.goto(tab.url.partition("photos/index")[0] + "report.html#table-effects")
    expect(tab.locator("#table-effects")).to_be_in_viewport()


def test_the_printed_report_is_whole_and_no_table_breaks_near_its_ends(tab):
    def letters(text):
        return re.sub(r"[^!-~]", "", unicodedata.normalize("NFKC", text))  # a machine may lack Chinese fonts

    pdf = subprocess.run(["pdftotext", "-raw", "-", "-"], input=tab.pdf(format="A4"), capture_output=True, check=True)
    sheets = [letters(sheet) for sheet in pdf.stdout.decode().split("\f")]
    texts = tab.locator("tr, li, summary h2").all_text_contents()
    assert len(texts) > 150
    assert [text for text in texts if letters(text) not in "".join(sheets)] == []
    for table in tab.locator("table").all():
        parts = table.locator("caption strong, tr").all_text_contents()
        for together in [parts] if len(parts) < 17 else [parts[:5], parts[-3:]]:
            assert any(all(letters(part) in sheet for part in together) for sheet in sheets), parts[0]
    assert tab.locator("details[open]").count() == 0  # the screen is as it was


def test_nothing_is_cut_in_a_narrow_window_and_each_cell_keeps_its_heading(tab):
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    table = tab.locator("#table-accuracy")
    for width in (360, 600, 1000):
        tab.set_viewport_size({"width": width, "height": 740})
        assert tab.evaluate(CUT) == []
        beside = table.locator("tr:not(.group) td").last.evaluate("cell => getComputedStyle(cell, '::before').content")
        assert table.locator("thead").is_visible() != (beside == '"Kappa"')


@pytest.mark.parametrize("way", ["click", "Escape", "Back"])
def test_an_enlarged_picture_keeps_its_caption_and_closes_where_the_page_was(tab, way):
    tab.set_viewport_size({"width": 360, "height": 740})
    picture, enlarged = unfold(tab, "labels").locator("#figure-roc img"), tab.locator("dialog")
    picture.scroll_into_view_if_needed()
    place = picture.bounding_box()
    picture.click()
    assert enlarged.locator("> img").bounding_box()["width"] > 2 * place["width"]
    assert "ROC curves" in enlarged.inner_text()
    {"click": lambda: tab.mouse.click(180, 370), "Escape": lambda: tab.keyboard.press("Escape"), "Back": tab.go_back}[
        way
    ]()
    expect(enlarged).to_be_hidden()
    assert picture.bounding_box() == place


def test_a_page_of_other_settings_than_the_studys_is_hidden(tab, folder):
    settings, address = read_study(folder).settings, tab.url
    for name in ("photos/index.html", "report.html"):
        for present, outdated in ((settings | {"loss": "bce"}, True), (settings, False)):
            (folder / "metrics/settings.css").write_text(stylesheet(present))
            tab.goto(address.replace("report.html", name))
            assert (tab.locator("aside").is_visible(), tab.locator("main").is_hidden()) == (outdated, outdated)
