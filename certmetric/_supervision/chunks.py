"""Chunklets: groups of rows that are known to share a class."""

import numpy as np
from numpy.typing import ArrayLike

from certmetric._numerics import UNLABELED, Indices, checks


def chunklets(y: ArrayLike | None, chunks: ArrayLike | None, n_rows: int) -> Indices:
    """Number each row's chunklet 0, 1, …, or `UNLABELED`. Without `chunks`, each class is one."""
    if chunks is None:
        if y is None:
            raise ValueError("y is None, and no chunks were given")
        return checks.class_codes(y, n_rows)
    values = checks.finite_array("chunks", chunks, ndim=1)
    if len(values) != n_rows:
        raise ValueError(
            f"X and chunks differ in length: X has {n_rows} rows and chunks has {len(values)}"
        )
    wrong = (values != np.round(values)) | (values < UNLABELED)
    if wrong.any():
        raise ValueError(
            f"chunks must hold whole numbers from 0, or -1 for none, but has {values[wrong][0]:g}"
        )
    member = values != UNLABELED
    if not member.any():
        raise ValueError("chunks puts no row in a chunklet: every entry is -1")
    # The ids as given, since floats would merge large ones.
    numbers = np.full(n_rows, UNLABELED, dtype=np.int64)
    numbers[member] = np.unique(np.asarray(chunks)[member], return_inverse=True)[1]
    return numbers


def split_classes(codes: Indices, size: int, rng: np.random.Generator) -> Indices:
    """Deal every class into random chunklets of `size` rows, which share out any remainder."""
    numbers, used = np.empty_like(codes), 0
    order = np.lexsort((rng.random(len(codes)), codes))
    for members in np.split(order, np.cumsum(np.bincount(codes))[:-1]):
        count = max(len(members) // size, 1)
        numbers[members] = used + np.arange(len(members)) % count
        used += count
    return numbers
