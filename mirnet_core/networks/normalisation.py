"""The scaling of pixels that a network's weights expect. It is stored with them."""

from pydantic import PositiveFloat

from mirnet_core.settings import Strict


class Normalisation(Strict):
    """The mean and standard deviation of red, green and blue, in 0..1. The defaults are ImageNet's."""

    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.229, 0.224, 0.225)
