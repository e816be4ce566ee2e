"""The `crop` section of params.yaml."""

from typing import ClassVar

from pydantic import Field

from mirnet_core.settings import Settings


class CropSettings(Settings):
    """The square picture of the tongue, on black, that the networks see."""

    section: ClassVar[str] = "crop"

    size: int = Field(64, ge=16, le=1024, description="side in pixels")
    stretch: bool = Field(False, description="fill the square, which gains detail and loses the tongue's proportions")
    rim: float = Field(0.0, ge=0, le=0.1, description="keep this share of the tongue's longer side around the mask")
    margin: float = Field(0.02, ge=0, le=0.5, description="black border, as a share of the tongue's longer side")
