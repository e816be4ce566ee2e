"""The report's pages, which need no network, and beside each a file for each of its tables and figures."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mirnet_core.datasets.catalogue import as_csv
from mirnet_core.evaluation.bootstrap import DRAWS
from mirnet_core.files import write_all
from mirnet_core.imaging.colour_statistics import FEATURE_COUNT
from mirnet_core.imaging.sheets import as_jpeg
from mirnet_core.report import style
from mirnet_core.report.advice import next_steps
from mirnet_core.report.document import FILTERS, Cell, Document, Table
from mirnet_core.report.figures import FEWEST_IN_BIN, draw_batch_figures, draw_figures
from mirnet_core.report.methods import Methods, listed
from mirnet_core.report.mistakes import constant_answers, mistakes_by_label
from mirnet_core.report.outdated import settings_key
from mirnet_core.report.participants import characteristics
from mirnet_core.report.study import FEWEST_SUBJECTS, Batch, Preparation, Study

TEMPLATES = Path(__file__).parent / "templates"
LIMITS = {"few_positives": 10, "few_photos": 30, "fewest_in_bin": FEWEST_IN_BIN, "fewest_subjects": FEWEST_SUBJECTS}


def write_report(study: Preparation, folder: Path) -> None:
    """Write report.html, which names and shows no patient, and the page that does in photos/."""
    context: dict[str, Any] = {"study": study, "settings_key": settings_key(study.settings)}
    if isinstance(study, Study):
        context |= _shared(study, draw_figures(study)) | methods_context(study)
        context |= {"characteristics": characteristics(study), "steps": next_steps(study)}
        context["mistakes_page"] = "photos/index.html" if study.pictures else None
    first = "report.html" if isinstance(study, Study) else "unlabelled.html"
    for template, page in ((first, folder / "report.html"), ("photos_page.html", folder / "photos/index.html")):
        document = Document()
        document.files[page.name] = _render(template, document, **context)
        write_all({page.parent / name: content for name, content in document.files.items()})


def methods_context(study: Study) -> dict[str, Any]:
    """What the template of the methods reads."""
    cards = {key: study.detail.get(key, {}) for key in ("test", "validation", "raters")}
    return cards | {"study": study, "schema": study.schema, "s": Methods(study.settings)}


def batch_report(batch: Batch, folder: str) -> tuple[bytes, dict[str, bytes]]:
    """The page of `mirnet evaluate`, and the files that it expects in `folder`, beside it."""
    document = Document(f"{folder}/")
    html = _render(
        "batch.html",
        document,
        **_shared(batch, draw_batch_figures(batch)),
        test=batch.card,
        mistakes_page="",
        raters={batch.data: batch.card["raters"]} if "raters" in batch.card else {},
        predictions=document.attach("predictions.csv", as_csv(batch.predictions, None)),
    )
    return html, document.files


@cache
def environment() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # folding constants takes longer than rendering a page once
        extensions=["jinja2.ext.do"],
    )
    templates.filters |= FILTERS | {"embedded": _embedded, "jpeg": as_jpeg, "sha256": _sha256, "listed": listed}
    templates.filters |= {"paragraphs": _paragraphs, "run_name": style.run_name, "trait_name": style.trait_name}
    templates.globals |= LIMITS | {"Cell": Cell, "Table": Table, "terms": style, "draws": DRAWS}
    templates.globals["colour_statistics"] = FEATURE_COUNT
    return templates


def _render(template: str, document: Document, **context: Any) -> bytes:
    return environment().get_template(template).render(document=document, **context).encode(errors="backslashreplace")


def _shared(study: Study | Batch, figures: dict[str, str]) -> dict[str, Any]:
    """What the templates of a study and of a batch both read."""
    return {
        "study": study,
        "schema": study.schema,
        "figures": {name: svg.encode() for name, svg in figures.items()},
        "mistakes": mistakes_by_label(study.held_out, study.schema),
        "constant": constant_answers(study.held_out, study.schema),
    }


def _paragraphs(text: str) -> list[str]:
    """Join a template's lines into sentences. A pilcrow ends a paragraph."""
    joined = (" ".join(each.split()) for each in str(text).split("¶"))
    return [re.sub(r" (?=[.,](?: |$))", "", each) for each in joined if each]


def _embedded(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def _sha256(script: str) -> str:
    """The digest by which a page's security policy allows its own script, and no other."""
    return b64encode(sha256(script.encode()).digest()).decode()
