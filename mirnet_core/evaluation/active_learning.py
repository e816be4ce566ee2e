"""Active learning: which unlabelled photos would teach a model most, for their doubt, rarity and variety."""

import numpy as np
from jaxtyping import Float, Int
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from mirnet_core.evaluation.metrics import Scores

SHORTLIST = 3  # times as many photos as are wanted
COMPONENTS = 20


def worth(probabilities: Scores) -> Float[np.ndarray, " photo"]:
    """Each photo's doubt, p(1 − p) summed over labels, as a multiple of the label's mean doubt.

    So a rare label, of which few photos are in doubt, counts for more, and one that is always in doubt for less.
    """
    doubt = probabilities * (1 - probabilities)
    return (doubt / (doubt.mean(0) + 1e-6)).sum(1)


def pick(
    worths: Float[np.ndarray, " photo"],
    features: Float[np.ndarray, "photo feature"],
    subjects: Int[np.ndarray, " photo"],
    count: int,
) -> Int[np.ndarray, " picked"]:
    """Diverse mini-batch selection (Zhdanov, 2019): cluster the photos of most worth, and take each cluster's best.

    No subject gives two photos, so fewer than `count` come back if there are not so many subjects.
    """
    ranked = np.argsort(-worths, kind="stable")
    ranked = ranked[np.sort(np.unique(subjects[ranked], return_index=True)[1])]
    if len(ranked) <= count:
        return ranked
    shortlist = ranked[worths[ranked] >= worths[ranked[: SHORTLIST * count][-1]]]
    standard = (features[shortlist] - features.mean(0)) / (features.std(0) + 1e-3)
    points = PCA(min(COMPONENTS, *standard.shape), svd_solver="full").fit_transform(standard)
    clusters = KMeans(count, n_init=1, random_state=0).fit_predict(points)
    is_first = np.zeros(len(shortlist), bool)
    is_first[np.unique(clusters, return_index=True)[1]] = True
    # Photos that look exactly alike can leave a cluster empty. The next best then fill its place.
    return np.concatenate([shortlist[is_first], shortlist[~is_first]])[:count]
