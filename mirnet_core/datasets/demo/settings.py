"""The `demo` section of params.yaml."""

from pydantic import Field

from mirnet_core.settings import Settings

MAX_PHOTOS = 100_000


class DemoSettings(Settings):
    """The synthetic demo set of drawn tongues. Set both counts to 0 to switch it off."""

    section = "demo"

    photos: int = Field(600, ge=0, le=MAX_PHOTOS, description="photos with masks and labels")
    unlabelled: int = Field(150, ge=0, le=MAX_PHOTOS, description="photos with neither")
    size: int = Field(192, ge=32, le=1024, description="a photo's longer side, in pixels")
    seed: int = Field(0, ge=0, description="another seed draws other subjects")
