"""Whole fits on large data, each in a process of its own."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import numpy as np
from sklearn.datasets import make_classification

from certmetric import CDML, LMNN, RLMM, SCDML, SRLMM, LocalRLMM
from certmetric._numerics import Array, Indices
from certmetric.comparisons._bench.timing import Measurement, Options, timed
from certmetric.comparisons._bench.whole_fit import whole_fit
from certmetric.comparisons._datasets import load_dataset

_PRODUCT_BLOCK = 128
_HALF_PRODUCTS = 15
_LOOSE = 1e-4


def named_rows(
    name: str, n_rows: int | None = None, labeled_share: float = 1.0
) -> tuple[Array, Indices]:
    """Return a data set's first rows, with -1 in place of all but a share of the labels."""
    X, labels = load_dataset(name)
    y = np.unique(labels, return_inverse=True)[1]
    y[np.random.default_rng(0).random(len(y)) >= labeled_share] = -1
    return X[:n_rows], y[:n_rows]


def letter(options: Options) -> Iterator[Measurement]:
    """RLMM to a gap of 1e-6 on 2,000 and on 20,000 rows, beside the products that it must form."""
    for n_rows in (2_000, 20_000):
        X, y = named_rows("letter", n_rows)
        fit = whole_fit(f"RLMM, letter, {n_rows:,} rows", RLMM(tol=1e-6), X, y)
        product = timed(partial(_half_product, X), 5)[0]
        notes = f"{fit.notes}; the time of {fit.seconds / product:.0f} half-products"
        baseline = f"{_HALF_PRODUCTS} half-products"
        yield Measurement(fit.work, fit.seconds, baseline, _HALF_PRODUCTS * product, notes=notes)


def letter_methods(options: Options) -> Iterator[Measurement]:
    whole, few_labels = named_rows("letter"), named_rows("letter", labeled_share=0.05)
    yield whole_fit("CDML, letter, 200 bases", CDML(tol=_LOOSE, bases=200), *whole)
    yield whole_fit("LMNN, letter", LMNN(tol=_LOOSE), *whole)
    yield whole_fit("S-RLMM, letter, 5% labelled", SRLMM(tol=_LOOSE), *few_labels)
    yield whole_fit("S-CDML, letter, 5% labelled", SCDML(tol=_LOOSE), *few_labels)


def many_rows(options: Options) -> Iterator[Measurement]:
    yield whole_fit("RLMM, 100,000 × 16", RLMM(tol=_LOOSE), *blobs(100_000, 16, 1.0))


def many_features(options: Options) -> Iterator[Measurement]:
    data = _few_informative(2_000, 200)
    yield whole_fit("RLMM, 2,000 × 200, tol = 1e-4", RLMM(tol=_LOOSE), *data)
    yield whole_fit("RLMM, 2,000 × 200, tol = 1e-6", RLMM(tol=1e-6), *data)
    yield whole_fit("LocalRLMM, 2,000 × 200", LocalRLMM(), *data)
    yield whole_fit("RLMM, 200 × 10,000", RLMM(tol=_LOOSE), *blobs(200, 10_000, 0.1))


def isolet_group(options: Options) -> Iterator[Measurement]:
    yield whole_fit("RLMM, Isolet group, 617 features", RLMM(tol=_LOOSE), *named_rows("isolet1"))


def first_fit(options: Options) -> Iterator[Measurement]:
    work = "LocalRLMM, wine, with its compilation"
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        fit = whole_fit(work, LocalRLMM(), *named_rows("wine"), is_cold=True)
    yield fit


def growth(options: Options) -> Iterator[Measurement]:
    for n_rows in (5_000, 50_000):
        yield whole_fit(f"LocalRLMM, {n_rows:,} × 20", LocalRLMM(), *_few_informative(n_rows, 20))


def blobs(n_rows: int, n_features: int, separation: float) -> tuple[Array, Indices]:
    """Ten Gaussian classes that overlap."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 10
    centres = separation * rng.standard_normal((10, n_features))
    return centres[y] + rng.standard_normal((n_rows, n_features)), y


def _few_informative(n_rows: int, n_features: int) -> tuple[Array, Indices]:
    X, y = make_classification(
        n_rows, n_features, n_informative=12, n_redundant=0, n_classes=8, random_state=0
    )
    return X, y


def _half_product(X: Array) -> None:
    """Form the upper half of XXᵀ block by block, on all of BLAS's threads."""
    buffer = np.empty(_PRODUCT_BLOCK * len(X))
    for first in range(0, len(X), _PRODUCT_BLOCK):
        block, rest = X[first : first + _PRODUCT_BLOCK], X[first:]
        np.matmul(block, rest.T, out=buffer[: len(block) * len(rest)].reshape(len(block), -1))
