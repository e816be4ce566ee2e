"""What each warning about a photo means, and what to do about it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

Cause: TypeAlias = Literal["light", "framing", "distance", "sharpness", "unknown"]


class Advice(NamedTuple):
    """A warning's code and cause, and a sentence each for what is wrong and for what to do."""

    code: str
    cause: Cause
    problem: str
    remedy: str


_TEXTS: dict[str, tuple[Cause, str, str]] = {
    "too_dark": ("light", "The photo is too dark.", "Use daylight or a white lamp."),
    "too_bright": ("light", "The photo is overexposed.", "Lower the exposure, or turn the flash off."),
    "grey": ("light", "The photo has no colour.", "Take it in colour, without a filter."),
    "other_light": (
        "light",
        "The light or the camera's colours are unlike those of the training photos.",
        "Use the same light and camera, or fit the model to yours with `mirnet adapt`.",
    ),
    "no_chart": (
        "light",
        "The training photos show a colour chart, and this photo shows none.",
        "Hold the chart beside the tongue.",
    ),
    "chart_ignored": (
        "light",
        "The colour chart is not used, since this model learned in other light.",
        "Use the light of the training photos, or train again on photos with charts.",
    ),
    "cut_off": ("framing", "The frame cuts the tongue off.", "Leave some room on every side of the tongue."),
    "too_small": ("distance", "The tongue has too few pixels.", "Move closer, or use the photo at its full size."),
    "blurred": ("sharpness", "The photo is blurred.", "Focus on the tongue, and hold the camera still."),
    "unfamiliar": (
        "unknown",
        "The photo is unlike the training photos.",
        "Check that it shows the whole tongue, upright and from the front. For another camera, use `mirnet adapt`.",
    ),
    "no_tongue": (
        "framing",
        "No tongue was found.",
        "Take the photo from the front and from close by, with the whole tongue in view.",
    ),
    "unsure": (
        "framing",
        "What may be the tongue was not seen clearly enough.",
        "Show more of the tongue, in even light.",
    ),
    "odd_shape": (
        "framing",
        "What was found does not have the shape of a tongue.",
        "Show the whole tongue, with nothing in front of it.",
    ),
}
ADVICE = {code: Advice(code, *texts) for code, texts in _TEXTS.items()}
ADVICE_COLUMNS = ("causes", "advice")


def advice_for(status: str, warnings: Sequence[str], target: str | None = "tongue") -> tuple[Advice, ...]:
    """The advice for a photo's status and warnings. A warning that is a sentence already has none.

    `target` is what the model outlines, or None if it takes photos whole.
    """

    def worded(code: str) -> Advice:
        advice, noun = ADVICE[code], target or "subject"
        return Advice(code, advice.cause, advice.problem.replace("tongue", noun), advice.remedy.replace("tongue", noun))

    codes = [code for code in (status, *warnings) if code in ADVICE]
    if "other_light" in codes:  # it says in which way the photo is unfamiliar
        codes = [code for code in codes if code != "unfamiliar"]
    return tuple(map(worded, codes))


def advice_cells(status: str, warnings: Sequence[str], target: str | None = "tongue") -> dict[str, str]:
    """The cells of `ADVICE_COLUMNS` in a photo's row."""
    advice = advice_for(status, warnings, target)
    return {
        "causes": "; ".join(dict.fromkeys(each.cause for each in advice)),
        "advice": " ".join(f"{each.problem} {each.remedy}" for each in advice),
    }
