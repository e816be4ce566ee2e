"""The `decide` section of params.yaml."""

from typing import Literal

from pydantic import Field

from mirnet_core.settings import Settings


class DecideSettings(Settings):
    """From a classifier's scores to probabilities and labels, fitted on validation photos."""

    section = "decide"

    calibrate: bool = Field(True, description="make probabilities mean what they say")
    thresholds: Literal["expected", "search", "half"] = Field(
        "expected", description="expected (best expected F1), search (best F1 seen in .35-.55) or half"
    )
    rules: bool = Field(True, description="decode to the best label set that keeps every rule")
    error_rate: float = Field(
        0.05, gt=0, le=1, description="mark a group uncertain until only this share of its other answers is wrong"
    )
