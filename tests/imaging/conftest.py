import pytest

from mirnet_core.datasets.demo.drawing import draw_photo


@pytest.fixture(scope="session")
def evenly_lit():
    """Drawn photos and their masks, whose only faults of light are those that a test adds."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("HAZY", "TINTED"):
            patch.setattr(f"mirnet_core.datasets.demo.drawing.{name}", 0)
        return [(each.photo, each.mask) for each in (draw_photo(1, index, 128) for index in range(150))]
