"""Classifies rows by their nearest neighbours."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from certmetric._numerics import Array, Indices

DEFAULT_VOTERS = 3


def vote(known: Array, codes: Indices, queries: Array, n_neighbors: int) -> Indices:
    """Give each query the commonest code among its nearest `known` rows.

    A tie goes to the nearest of the tied, so the result does not depend on the classes' names.
    """
    # The search expands ‖a − b‖², which loses every digit far from the origin.
    centre = np.median(known, axis=0)
    search = NearestNeighbors(n_neighbors=min(n_neighbors, len(known))).fit(known - centre)
    ballots = codes[search.kneighbors(queries - centre, return_distance=False)]
    support = np.column_stack([(ballots == ballot[:, None]).sum(axis=1) for ballot in ballots.T])
    return np.asarray(ballots[np.arange(len(queries)), support.argmax(axis=1)])
