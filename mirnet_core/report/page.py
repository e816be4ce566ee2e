"""The report: one HTML file that needs no network, and beside it a file for each of its tables and figures."""

import re
from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from mirnet_core.datasets.catalogue import as_csv
from mirnet_core.evaluation.bootstrap import DRAWS
from mirnet_core.files import replacing
from mirnet_core.imaging.arrays import Photo
from mirnet_core.labels.table import YES
from mirnet_core.report import style
from mirnet_core.report.document import FILTERS, Cell, Document, Table
from mirnet_core.report.figures import FEWEST_IN_BIN, draw_batch_figures, draw_figures
from mirnet_core.report.mistakes import constant_answers, mistakes_by_label
from mirnet_core.report.participants import characteristics
from mirnet_core.report.study import Batch, Preparation, Study

TEMPLATES = Path(__file__).parent / "templates"
FEW_POSITIVES = 10
FEW_PHOTOS = 30


def write_report(study: Study, page: Path) -> None:
    """Write the page, and the folders tables and figures beside it."""
    document = Document()
    html = _render(
        "report.html",
        document,
        **_shared(study, draw_figures(study)),
        test=study.detail["test"],
        validation=study.detail["validation"],
        raters=study.detail.get("raters", {}),
        fit_positives=dict(zip(study.schema.ids, (study.fit_truth == YES).sum(0).tolist(), strict=True)),
        characteristics=characteristics(study),
    )
    write_files(page.parent, document.files | {page.name: html})


def write_unlabelled_report(study: Preparation, page: Path) -> None:
    """For a study with no labels: its masks, colour correction and pretraining alone."""
    document = Document()
    html = _render("unlabelled.html", document, study=study)
    write_files(page.parent, document.files | {page.name: html})


def batch_report(batch: Batch, folder: str) -> tuple[bytes, dict[str, bytes]]:
    """The page of `mirnet evaluate`, and the files that it expects in `folder`, beside it."""
    document = Document(f"{folder}/")
    html = _render(
        "batch.html",
        document,
        **_shared(batch, draw_batch_figures(batch)),
        test=batch.card,
        raters={batch.data: batch.card["raters"]} if "raters" in batch.card else {},
        predictions=document.attach("predictions.csv", as_csv(batch.predictions, None)),
    )
    return html, document.files


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        with replacing(folder / name) as partial:
            partial.write_bytes(content)


def environment() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.do"],
    )
    templates.filters |= FILTERS | {"embedded": _embedded, "jpeg": _jpeg, "paragraphs": _paragraphs}
    templates.filters |= {"run_name": style.run_name, "trait_name": style.trait_name}
    templates.globals |= {"Cell": Cell, "Table": Table, "terms": style}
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
        "draws": DRAWS,
        "few_positives": FEW_POSITIVES,
        "few_photos": FEW_PHOTOS,
        "fewest_in_bin": FEWEST_IN_BIN,
    }


def _paragraphs(text: str) -> list[str]:
    """Join a template's lines into sentences. A pilcrow ends a paragraph."""
    return [re.sub(r" (?=[.,](?: |$))", "", " ".join(each.split())) for each in str(text).split("¶")]


def _embedded(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def _jpeg(photo: Photo) -> bytes:
    encoded = BytesIO()
    Image.fromarray(photo).save(encoded, "JPEG", quality=90, subsampling=0)
    return encoded.getvalue()
