"""The built-in recipes. This module imports no library, so that `mirnet use --help` can list them."""

from pathlib import Path

RECIPES = Path(__file__).parent
# The best measured recipe for a study, by the least number of labelled photos that it needs.
BY_LABELLED_PHOTOS = {1000: "cpu", 0: "few-labels"}


def recipe_for(labelled: int) -> str:
    return BY_LABELLED_PHOTOS[max(least for least in BY_LABELLED_PHOTOS if least <= labelled)]


def recipe_list() -> str:
    """A line for each recipe, with its name and its file's first comment."""
    files = sorted(RECIPES.glob("*.yaml"))
    comments = {file.stem: file.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ") for file in files}
    width = max(map(len, comments))
    return "\n".join(f"{name:{width}}  {comment}" for name, comment in comments.items())
