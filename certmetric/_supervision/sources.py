"""Bases for CDML from metrics that were learned elsewhere."""

import numpy as np
from numpy.typing import ArrayLike

from certmetric._numerics import EPS, Array, checks, symmetric


def bases_from_metrics(metrics: ArrayLike) -> Array:
    """Turn source metrics into bases for `cdml`, as DTDML does.

    The bases are each source's eigenvectors of positive eigenvalue, with the square root of the
    source's trace as their length. So every source, and every average of sources, is
    Σ cᵢuᵢuᵢᵀ for some c ≥ 0 with Σc = 1. An indefinite source stands for its PSD part.

    Parameters
    ----------
    metrics : array of shape (n_sources, n_features, n_features)
        The source matrices, in the units of the rows that `cdml` will get.

    Returns
    -------
    ndarray of shape (n_bases, n_features)
        Source by source, in order of falling eigenvalue.

    References
    ----------
    Luo, Liu, Tao and Xu. Decomposition-based transfer distance metric learning for image
    classification. IEEE TIP 23, 2014.

    Examples
    --------
    >>> from certmetric import problems
    >>> abs(problems.bases_from_metrics([[[1, 0], [0, 3]]])).tolist()
    [[0.0, 2.0], [2.0, 0.0]]
    """
    stack = checks.finite_array("metrics", metrics, ndim=3)
    if stack.size == 0 or stack.shape[1] != stack.shape[2]:
        raise ValueError(f"metrics must be a list of square matrices, but has shape {stack.shape}")
    bases = []
    for number, matrix in enumerate(stack):
        values, vectors = np.linalg.eigh(symmetric(matrix))
        kept = values > 4 * len(values) * EPS * np.abs(values).max()
        if not kept.any():
            raise ValueError(f"metrics[{number}] has no positive eigenvalue")
        bases.append(np.sqrt(values[kept].sum()) * vectors[:, kept].T[::-1])
    return np.vstack(bases)
