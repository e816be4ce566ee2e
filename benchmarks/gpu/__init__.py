"""All that there is to try on a GPU. It needs only torch, timm, torch-geometric and accelerate."""

from benchmarks.gpu.stand_ins import stand_in_for_missing

stand_in_for_missing()
