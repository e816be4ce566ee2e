"""Every link of the manual resolves, and every command, flag and setting that it shows exists."""

import re
import shlex

import pytest
import typer.main
from dvc.cli.parser import get_main_parser

from mirnet_core.cli.main import app
from tools.reference import SECTIONS, reference_pages, section_fields
from tools.sync import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
COMMANDS = typer.main.get_command(app).commands
FLAGS = {name: {"--help", *(flag for each in own.params for flag in each.opts)} for name, own in COMMANDS.items()}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILE_TYPES = {"json", "csv", "py", "md", "html", "yaml", "npz", "zip", "txt", "onnx", "safetensors"}
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def snippets(page):
    """The code within sentences, and each line of a block of commands, without its comment."""
    blocks = [code for language, code in FENCED.findall(page.read_text(encoding="utf-8")) if language in ("", "sh")]
    lines = [part for code in blocks for line in code.splitlines() for part in line.partition(" #")[0].split("&&")]
    return [each.strip() for each in (*re.findall(r"`([^`\n]+)`", prose(page)), *lines)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


@every_page
def test_commands_and_flags_exist(page):
    for snippet in snippets(page):
        if command := re.match(r"mirnet ([a-z]+)", snippet):
            assert set(re.findall(r" (--[\w-]+)", snippet)) <= FLAGS[command[1]], snippet
        elif flag := re.match(r"--[\w-]+", snippet):
            assert flag[0] in set().union(*FLAGS.values(), ["--constraint", "--reset", "--no-tongue"]), snippet
        elif module := re.match(r"python -m ((benchmarks|tools|stages|tests)\.[\w.]+)", snippet):
            path = ROOT / module[1].replace(".", "/")
            assert path.with_suffix(".py").exists() or (path / "__main__.py").exists(), snippet
        elif snippet.startswith("dvc ") and " -" in snippet:
            get_main_parser().parse_args(shlex.split(snippet)[1:])  # it raises on a flag that DVC lacks


@pytest.mark.parametrize("page", [page for page in PAGES if page.name != "CHANGELOG.md"], ids=lambda page: page.name)
def test_settings_exist(page):
    named = {pair for snippet in snippets(page) for pair in re.findall(r"(?<![\w./])(\w+)\.(\w+)", snippet)}
    settings = {(section, key) for section, key in named if section in SECTIONS and key not in FILE_TYPES}
    assert {(section, key) for section, key in settings if key not in section_fields(SECTIONS[section])} == set()


def test_the_readme_links_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", prose(ROOT / "README.md")))
    assert {page.name for page in ROOT.glob("docs/*.md")} == linked


def test_the_reference_is_up_to_date():
    for name, text in reference_pages().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run `python -m tools.sync`"
