"""Which of the columns that are no labels are kept as covariates."""

from mirnet_core.autodetect import words
from mirnet_core.autodetect.tables import Cells, fact_in
from mirnet_core.datasets.cells import identifier
from mirnet_core.datasets.listing import Name

_LONGEST = 40  # characters of a value; more are free text
_NOT_ABOUT_PHOTO = words.BOOKKEEPING, words.ROW_NUMBER, words.COORDINATE, words.RATER_COLUMN


def is_covariate(name: str, counts: Cells) -> bool:
    """For a column that is no label. What could name a person stays out of the tables that get passed round."""
    values = [cell for cell in counts if identifier(cell)]
    if not values or any(each.are(name) for each in _NOT_ABOUT_PHOTO) or words.NOTES.within(name):
        return False
    if fact_in(name, counts) in ("subject", "split", "fold"):
        return False
    if words.IDENTIFYING.within(name) and 2 * len(values) > sum(counts[value] for value in values):
        return False
    return not any(Name.parse(value).suffix or len(value) > _LONGEST for value in values)
