"""A Gradio page on this machine alone, which keeps no upload and reaches no other host."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mirnet_core.errors import MirnetError
from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.io import UnreadablePhoto, read_photo
from mirnet_core.imaging.sheets import heat_overlay, overlay
from mirnet_core.inference.bundle import Manifest
from mirnet_core.inference.predict import write_csv
from mirnet_core.inference.predictor import Prediction, Predictor, note_for
from mirnet_core.labels.schema import Schema
from mirnet_core.web.local import HOST, data_uri, guards, wait_for_ctrl_c

MAX_UPLOAD_MB = 30
# Gradio's page names scripts and fonts on other hosts, which it does not need.
OWN_HOST_ONLY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:"
HERE = Path(__file__).parent
RECORDED = ("status", "labels", "probabilities", "uncertain", "warnings", "chart_delta_e")  # what the table needs
WARNINGS = {
    "blurred": "The photo is blurred. 照片模糊。",
    "too_dark": "The photo is too dark. 照片过暗。",
    "too_bright": "The photo is overexposed. 照片过曝。",
    "unfamiliar": "The photo is unlike the training photos. Do not trust the findings. 与训练照片差异大，结果不可信。",
    "cut_off": "The frame cuts the tongue off. 舌体未拍全。",
    "grey": "The photo has no colour, so do not trust the findings. 照片没有颜色，结果不可信。",
    "no_chart": "The training photos show a colour chart, and this photo shows none. 训练照片含色卡，此照片没有。",
    "chart_ignored": "The chart is not used: this model learned in other light. 训练照片光线不同，未使用色卡。",
    "too_small": "The tongue is too small in the photo. 舌体过小。",
}


def serve(bundle: Path, port: int) -> None:
    manifest, predictor = Manifest.read(bundle), Predictor.load(bundle)
    with TemporaryDirectory() as uploads:
        os.environ.update(GRADIO_ANALYTICS_ENABLED="False", GRADIO_TEMP_DIR=uploads)
        os.environ["no_proxy"] = "*"  # Gradio calls its own page as it starts, and would do so through a proxy
        import gradio  # it reads its variables as it is imported

        fonts: Any = ["system-ui", "sans-serif"]
        try:
            _page(gradio, predictor, manifest, Path(uploads).resolve()).launch(
                server_name=HOST,
                server_port=port,
                share=False,
                run_history=False,
                quiet=True,
                prevent_thread_lock=True,
                ssr_mode=False,
                footer_links=[],
                max_file_size=f"{MAX_UPLOAD_MB}mb",
                theme=gradio.themes.Base(font=fonts, font_mono=fonts),
                css=(HERE / "page.css").read_text(encoding="utf-8"),
                app_kwargs={"middleware": guards({"Content-Security-Policy": OWN_HOST_ONLY})},
            )
        except OSError as error:
            raise MirnetError(f"Port {port} is in use. Give another with --port.") from error
        wait_for_ctrl_c(port)


def findings_html(result: Prediction, photo: Photo | None, schema: Schema) -> str:
    """One prediction as HTML. Its pictures are part of the text, so that none is written to disk."""
    return _render(
        "findings.html",
        result=result,
        photo=photo,
        schema=schema,
        warnings=[WARNINGS.get(code, code) for code in result.warnings],
        unlikely=[label for label, found in result.labels.items() if found and result.probabilities[label] < 0.5],
        overlay=overlay,
        heat_overlay=heat_overlay,
    )


def _page(gradio: Any, predictor: Predictor, manifest: Manifest, uploads: Path) -> Any:
    """page.js calls `findings` for each photo, and then `table`. It holds the results, so nothing is kept here."""
    note, turn = note_for(manifest.synthetic), Lock()

    def findings(upload: str) -> dict[str, Any]:
        path = Path(upload).resolve()
        if not path.is_relative_to(uploads):
            raise gradio.Error("Upload a photo.")
        try:
            photo = read_photo(path, manifest.max_side)
        except UnreadablePhoto as error:
            photo, result = None, Prediction(status="unreadable", warnings=(error.reason,))
        finally:
            path.unlink(missing_ok=True)
        if photo is not None:
            with turn:  # several windows may ask at once
                result = predictor.predict(photo, explain=True)
        html = findings_html(result, photo, manifest.label_schema)
        return {"html": html, "record": {name: getattr(result, name) for name in RECORDED}}

    def table(shown: dict[str, Any]) -> str:
        rows = [(Path(record.pop("photo")), Prediction(**record)) for record in shown["records"]]
        with TemporaryDirectory(dir=uploads) as folder:
            write_csv(path := Path(folder, "table.csv"), predictor.labels, rows, note)
            return path.read_bytes().decode()

    # The timer removes an upload whose page was closed before it could be analysed.
    with gradio.Blocks(title="MIRNet", analytics_enabled=False, delete_cache=(60, 60)) as page:
        gradio.HTML(
            _render("page.html", note=note, synthetic=manifest.synthetic, megabytes=MAX_UPLOAD_MB),
            js_on_load=(HERE / "page.js").read_text(encoding="utf-8"),
            server_functions=[findings, table],
            apply_default_css=False,
            elem_id="page",
        )
    return page


def _render(template: str, **values: Any) -> str:
    pages = Environment(loader=FileSystemLoader(HERE), autoescape=True, undefined=StrictUndefined)
    pages.filters["source"] = data_uri
    return pages.get_template(template).render(**values)
