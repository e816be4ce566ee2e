"""Made-up subjects. The chances below are invented, to give common, rare and correlated labels."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Subject:
    sex: str
    age: int
    complexion: float  # from 0, the lightest skin, to 1, the darkest
    signs: frozenset[str]  # the ids of the true labels

    def sign_in(self, group: str) -> str | None:
        """The true label of a colour group. A drawn tongue has at most one in each."""
        return next((sign.partition(".")[2] for sign in self.signs if sign.startswith(f"{group}.")), None)


def invent_subject(rng: np.random.Generator) -> Subject:
    return Subject(str(rng.choice(["F", "M"])), int(rng.integers(18, 86)), rng.beta(1.2, 1.9), _signs(rng))


def _signs(rng: np.random.Generator) -> frozenset[str]:
    signs: set[str] = set()

    def pick(group: str, **chances: float) -> str | None:
        """Make at most one of these labels true, which is what keeps the schema's exclusions."""
        draw = rng.random()
        for label, chance in chances.items():
            if (draw := draw - chance) < 0:
                signs.add(f"{group}.{label}")
                return label
        return None

    body = pick("body_color", pale=0.22, red=0.24, dark_red=0.05, blue_purple=0.1, light_red=1)
    build = pick("shape", thin=0.18, enlarged=0.28)
    pick("shape", tender=0.62 if build == "enlarged" else 0.12, tough=0.2)
    pick("shape", spots=0.26)
    pick("shape", cracks=0.32)
    teeth_marks = pick("shape", teeth_marks=0.34)
    coating = pick("coating", none=0.07, thick=0.4, thin=1)
    if coating != "none":
        pick("coating", peeled=0.09)
        pick("coating", moist=0.65 if teeth_marks else 0.2, dry=0.2)
        pick("coating", greasy=0.58 if coating == "thick" else 0.08)
        yellow = 0.65 if body == "red" else 0.06 if body == "pale" else 0.22
        pick("coating_color", yellow=yellow, grey_black=0.06, white=1)
    return frozenset(signs)
