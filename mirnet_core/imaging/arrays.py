"""The arrays that imaging code passes around."""

from typing import TypeAlias

import numpy as np
from jaxtyping import Bool, UInt8

Photo: TypeAlias = UInt8[np.ndarray, "_height _width 3"]  # sRGB, upright
Mask: TypeAlias = Bool[np.ndarray, "_height _width"]  # true on the tongue
Crops: TypeAlias = UInt8[np.ndarray, "photo size size 3"]  # sRGB, black outside the tongue

PERCENTILE_COUNT = 90  # the colour statistics begin with these, which are all that heads and the baseline read
