"""From any pixel format and colour profile to 8-bit sRGB."""

from functools import lru_cache
from io import BytesIO

import cv2
import numpy as np
from PIL import Image, ImageCms

from mirnet_core.imaging.arrays import Photo

_COLOUR_SPACES = {"RGB": "RGB", "L": "GRAY", "CMYK": "CMYK"}


class UnusablePixels(ValueError):
    """The image decodes, but its numbers have no defined colour."""


def to_srgb(image: Image.Image, size: tuple[int, int] | None = None) -> Photo:
    """Convert, shrinking to `size` first because a profile costs time by the pixel."""
    profile = image.info.get("icc_profile")
    image = _opaque_eight_bit(image)
    if size and size != image.size:
        pixels = cv2.resize(np.asarray(image), size, interpolation=cv2.INTER_AREA)
        image = Image.frombytes(image.mode, size, pixels.tobytes())
    if profile and (transform := _transform(profile, image.mode)):
        image = transform.apply(image)
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def _opaque_eight_bit(image: Image.Image) -> Image.Image:
    if image.mode == "F":
        raise UnusablePixels("Its floating-point pixels have no fixed range. Save it with 8 or 16 bits.")
    if image.mode.startswith("I"):  # Pillow's own conversion clips at 255
        levels = np.asarray(image).clip(0, 65535)
        widened = levels.max() < 256  # 8-bit values in a wider file, which would otherwise turn black
        return Image.fromarray((levels if widened else levels >> 8).astype(np.uint8))
    if image.has_transparency_data:  # on black, like the background of a crop
        return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA")).convert("RGB")
    return image if image.mode in _COLOUR_SPACES else image.convert("RGB")


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None if the profile is sRGB already, or was left behind by a conversion to another colour space."""
    try:
        source = ImageCms.ImageCmsProfile(BytesIO(profile))
    except OSError as error:
        raise UnusablePixels("Its colour profile is damaged. Save it again as sRGB.") from error
    is_srgb = (source.profile.profile_description or "").startswith("sRGB")
    if is_srgb or source.profile.xcolor_space.strip() != _COLOUR_SPACES[mode]:
        return None
    # Without its cache, a transform can be shared by threads.
    return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE)
