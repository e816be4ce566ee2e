"""The `correct` section of params.yaml."""

from typing import ClassVar

from pydantic import Field

from mirnet_core.settings import Settings


class CorrectSettings(Settings):
    """Colour correction, judged from the tongue's surroundings against the study's typical photo."""

    section: ClassVar[str] = "correct"

    dehaze: bool = Field(True, description="remove haze from the photos that have it")
    illuminant: bool = Field(True, description="remove colour casts")
    shading: bool = Field(True, description="even out light that falls from one side")

    @property
    def any_step(self) -> bool:
        return self.dehaze or self.illuminant or self.shading
