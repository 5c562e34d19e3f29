"""Comparing embeddings where no network is loaded."""

import numpy as np
from scipy.spatial.distance import cdist

from agefm_core.arrays import Floats
from agefm_core.models.specs import RECOGNISERS

Vectors = dict[str, Floats]  # one face's embeddings, by recogniser


def similarities(recogniser: str, first: Floats, second: Floats) -> Floats:
    """Every row against every row."""
    if recogniser not in RECOGNISERS or RECOGNISERS[recogniser].metric == "cosine":  # as all that settings add are
        return first @ second.T
    return (1 - cdist(first, second)).astype(np.float32)
