"""RCA: whitening within chunklets, as the problem that it solves."""

import numpy as np
from numpy.typing import ArrayLike

from certmetric._model import ChunkletProblem, Params
from certmetric._numerics import UNLABELED, checks, frozen
from certmetric._operators import Rows, Scatter, require_square_memory, with_ridge
from certmetric._supervision import chunklets, split_classes


def rca(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    chunks: ArrayLike | None = None,
    chunk_size: int | None = None,
    ridge: float = 0.1,
    random_state: int | None = 0,
) -> ChunkletProblem:
    """Build relevant component analysis (Bar-Hillel, Hertz, Shental and Weinshall, 2005).

    Minimise ⟨C, A⟩ with logdet A ≥ 0, where C is the covariance within chunklets plus a ridge.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
        The rows, used as given.
    y : array of shape (n_rows,), optional
        Class labels, from which the chunklets are made.
    chunks : array of shape (n_rows,), optional
        Each row's chunklet, or -1 for none, in place of those from `y`.
    chunk_size : int, optional
        Deals every class into random chunklets of this many rows, which share out any
        remainder. By default each class is one chunklet.
    ridge : float
        What is added to the covariance's eigenvalues, as a share of their mean. It may be 0
        only if the covariance is not singular.
    random_state : int or None
        The seed for `chunk_size`.
    """
    data = checks.data_matrix(X)
    params = Params(
        chunk_size=None
        if chunk_size is None
        else checks.count("chunk_size", chunk_size, minimum=2),
        ridge=checks.nonnegative("ridge", ridge),
    )
    if chunks is not None and chunk_size is not None:
        raise ValueError("chunk_size draws chunklets from y, so it cannot go with chunks")
    require_square_memory("rca", data.shape[1])
    numbers, rng = chunklets(y, chunks, len(data)), checks.generator(random_state)
    if chunk_size is not None:
        numbers = split_classes(numbers, params["chunk_size"], rng)
    member = numbers != UNLABELED
    weights = np.full(numbers.max() + 1, 1 / np.count_nonzero(member))
    within = Scatter.within(data[member], numbers[member], weights)
    cost, shift = with_ridge(within, params["ridge"], data, "the covariance within chunklets")
    return ChunkletProblem(
        method="rca",
        params=params,
        rows=Rows.of(data),
        cost=cost,
        shift=shift,
        chunks=frozen(numbers),
    )
