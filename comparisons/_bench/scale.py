"""Whole fits, each in a process of its own, and beside an earlier release if one is given."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.datasets import make_classification

from certmetric import CustomMetric, problems
from certmetric import terms as t
from certmetric._numerics import Array, Indices
from certmetric.comparisons._bench.releases import Job, beside_release
from certmetric.comparisons._bench.speed import training_rows
from certmetric.comparisons._bench.timing import Measurement, Options, in_new_process, timed
from certmetric.comparisons._datasets import load_dataset

_PRODUCT_BLOCK = 128
_HALF_PRODUCTS = 15
_LOOSE = {"tol": 1e-4}


def named_rows(
    name: str, n_rows: int | None = None, labeled_share: float = 1.0
) -> tuple[Array, Indices]:
    """Return a data set's first rows, with -1 in place of all but a share of the labels."""
    X, labels = load_dataset(name)
    y = np.unique(labels, return_inverse=True)[1]
    y[np.random.default_rng(0).random(len(y)) >= labeled_share] = -1
    return X[:n_rows], y[:n_rows]


def isolet_split(options: Options) -> Iterator[Measurement]:
    """The problems that `isolet` gives to CVXPY."""
    X, y = training_rows("isolet1")
    for work, builder, params in (
        ("RLMM, Isolet split, λ = 1", "rlmm", {}),
        ("RLMM, Isolet split, λ = 0.001", "rlmm", {"reg": 1e-3}),
        ("CDML, Isolet split, 300 bases", "cdml", {"bases": 300}),
    ):
        yield beside_release(work, Job(builder, params, X, y), options)


def letter(options: Options) -> Iterator[Measurement]:
    """RLMM to a gap of 1e-6 on 2,000 and on 20,000 rows, beside the products that it must form."""
    for n_rows in (2_000, 20_000):
        job = Job("RLMM", {"tol": 1e-6}, *named_rows("letter", n_rows))
        fit = beside_release(f"RLMM, letter, {n_rows:,} rows", job, options)
        if options.released is not None:
            yield fit
        product = timed(partial(_half_product, job.X), 5)[0]
        own_notes = fit.notes.partition(" | ")[0]
        notes = f"{own_notes}; the time of {fit.seconds / product:.0f} half-products"
        baseline = f"{_HALF_PRODUCTS} half-products"
        yield Measurement(fit.work, fit.seconds, baseline, _HALF_PRODUCTS * product, notes=notes)


def letter_methods(options: Options) -> Iterator[Measurement]:
    whole, few_labels = named_rows("letter"), named_rows("letter", labeled_share=0.05)
    for work, job in (
        ("CDML, letter, 200 bases", Job("CDML", {**_LOOSE, "bases": 200}, *whole)),
        ("LMNN, letter", Job("LMNN", _LOOSE, *whole)),
        ("S-RLMM, letter, 5% labelled", Job("SRLMM", _LOOSE, *few_labels)),
        ("S-CDML, letter, 5% labelled", Job("SCDML", _LOOSE, *few_labels)),
    ):
        yield beside_release(work, job, options)


def many_rows(options: Options) -> Iterator[Measurement]:
    job = Job("RLMM", _LOOSE, *blobs(100_000, 16, 1.0))
    yield beside_release("RLMM, 100,000 × 16", job, options)


def many_features(options: Options) -> Iterator[Measurement]:
    data = _few_informative(2_000, 200)
    yield beside_release("RLMM, 2,000 × 200, tol = 1e-4", Job("RLMM", _LOOSE, *data), options)
    tight, alone = Job("RLMM", {"tol": 1e-6}, *data), options._replace(released=None)
    yield beside_release("RLMM, 2,000 × 200, tol = 1e-6", tight, alone)
    yield beside_release("LocalRLMM, 2,000 × 200", Job("LocalRLMM", {}, *data), options)
    wide = Job("RLMM", _LOOSE, *blobs(200, 10_000, 0.1))
    yield beside_release("RLMM, 200 × 10,000", wide, options)


def isolet_group(options: Options) -> Iterator[Measurement]:
    job = Job("RLMM", _LOOSE, *named_rows("isolet1"))
    yield beside_release("RLMM, Isolet group, 617 features", job, options)


def first_fit(options: Options) -> Iterator[Measurement]:
    job = Job("LocalRLMM", {}, *named_rows("wine"), is_cold=True)
    yield beside_release("LocalRLMM, wine, with its compilation", job, options)


def growth(options: Options, sizes: tuple[int, int] = (5_000, 50_000)) -> Iterator[Measurement]:
    """The last row's ratio is the time for more rows over the time for fewer."""
    fits = []
    for n_rows in sizes:
        job = Job("LocalRLMM", {}, *_few_informative(n_rows, 20))
        fits.append(beside_release(f"LocalRLMM, {n_rows:,} × 20", job, options))
        yield fits[-1]
    few, many = fits
    notes = ""
    if few.baseline_seconds and many.baseline_seconds and not few.at_least:
        theirs = many.baseline_seconds / few.baseline_seconds
        notes = f"the release: {'at least ' if many.at_least else ''}{theirs:.3g}"
    work = f"LocalRLMM's growth from {sizes[0]:,} rows"
    yield Measurement(work, few.seconds, f"{sizes[1]:,} rows", many.seconds, notes=notes)


def composed(options: Options) -> Iterator[Measurement]:
    """The manual's own objective, whose two rules are swept."""
    (seconds, gap), megabytes = in_new_process(_fit_composition)
    notes = f"gap {gap:.1e}; peak {megabytes:,.0f} MB"
    yield Measurement("a composition, letter, 5,000 rows", seconds, notes=notes)


def _fit_composition() -> tuple[float, float]:
    model, data = CustomMetric(_own_objective, tol=1e-3), named_rows("letter", 5_000)
    # This loads the kernels, or compiles them, outside the timer.
    model.fit(*blobs(600, 4, 1.0))
    return timed(lambda: model.fit(*data).solution_.gap)


def _own_objective(X: Array, y: Indices) -> problems.Problem:
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    losses = t.squared_hinge(near - 0.5), t.logistic(1.5 - far, weight=2.0)
    return problems.compose(X, [*losses, t.frobenius(0.1), t.trace(0.01)])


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
