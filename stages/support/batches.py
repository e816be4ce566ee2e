"""The evaluate stage's search for batches of light that nobody declared."""

import numpy as np
import pandas as pd

from mirnet_core.datasets.catalogue import save_table
from mirnet_core.errors import first_few
from mirnet_core.evaluation.batches import assign_batches, batch_card
from mirnet_core.evaluation.cohort import Cohort, Scored
from mirnet_core.files import write_json
from mirnet_core.imaging.camera_matching import Swatches
from mirnet_core.imaging.correction import SWATCHES_FILE
from mirnet_core.labels.schema import Schema
from mirnet_core.progress import warn
from stages.support import paths


def write_batches(fit: Cohort, test: Scored, test_swatches: Swatches, schema: Schema) -> None:
    """Write the batches' figures and each photo's batch, and warn of labels that follow them."""
    records = pd.concat([fit.records, test.records], ignore_index=True)
    swatches = np.concatenate([np.load(paths.CORRECTIONS / SWATCHES_FILE), test_swatches])
    batches = assign_batches(records, swatches)
    card = batch_card(batches, swatches, fit.truth, fit.records["cluster"].to_numpy(), test, schema)
    write_json(paths.METRICS / "detail/batches.json", card)
    table = pd.DataFrame({"photo": records["name"], "source": records["source"], "batch": batches})
    save_table(table[batches > 0], paths.METRICS / "predictions/batches.csv")
    if card["following"]:
        warn(
            f"The photos fall into {len(card['batches'])} batches of light, and some labels follow them: "
            f"{first_few(list(card['following']))}. The report scores each batch."
        )
