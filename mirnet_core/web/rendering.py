"""The pages' templates. Each text stands in English and in Chinese, and the style sheet hides one of the two."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from mirnet_core.segmentation.settings import TONGUE
from mirnet_core.web.local import data_uri

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"), autoescape=True, undefined=StrictUndefined
)
_TEMPLATES.filters["source"] = data_uri


def render(template: str, target: str | None, **values: Any) -> str:
    """Fill a template for a model that outlines `target`, or that takes whole photos if this is None.

    A template speaks of a tongue through `say`, which names the target instead. `both` leaves its words as they are.
    """
    noun, chinese_noun = target or "subject", "舌体" if target == TONGUE else "目标"

    def say(english: str, chinese: str) -> Markup:
        return both(english.replace(TONGUE, noun), chinese.replace("舌体", chinese_noun))

    words = {"say": say, "both": both, "target": target, "is_tongue": target == TONGUE}
    return _TEMPLATES.get_template(template).render(**words, **values)


def both(english: str, chinese: str) -> Markup:
    return Markup('<span lang="en">{}</span><span lang="zh">{}</span>').format(english, chinese or english)
