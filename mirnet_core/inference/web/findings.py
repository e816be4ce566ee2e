"""One prediction as HTML. Its pictures are part of the text, so that none is written to disk."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from mirnet_core.imaging.arrays import Photo
from mirnet_core.imaging.sheets import heat_overlay, overlay
from mirnet_core.inference.prediction import Prediction
from mirnet_core.labels.schema import Schema

WARNINGS = {
    "blurred": "The photo is blurred. 照片模糊。",
    "too_dark": "The photo is too dark. 照片过暗。",
    "too_bright": "The photo is overexposed. 照片过曝。",
    "cut_off": "The frame cuts the tongue off. 舌体未拍全。",
    "too_small": "The tongue is too small in the photo. 舌体过小。",
}


def findings_html(result: Prediction, photo: Photo | None, schema: Schema) -> str:
    pages = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)
    pages.filters["source"] = _data_uri
    return pages.get_template("findings.html").render(
        result=result,
        photo=photo,
        schema=schema,
        warnings=[WARNINGS.get(code, code) for code in result.warnings],
        overlay=overlay,
        heat_overlay=heat_overlay,
    )


def _data_uri(picture: Photo) -> str:
    Image.fromarray(picture).save(encoded := BytesIO(), "JPEG", quality=90, subsampling=0)
    return f"data:image/jpeg;base64,{b64encode(encoded.getvalue()).decode()}"
