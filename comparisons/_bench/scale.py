"""Large fits through the ordinary estimators, each in a process of its own."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from certmetric import CDML, LMNN, RLMM, SCDML, SRLMM, CustomMetric, problems
from certmetric import terms as t
from certmetric._numerics import Array, Indices
from certmetric.comparisons._bench.timing import Measurement, Options, in_new_process, timed
from certmetric.comparisons._datasets import load_dataset

_Data = Callable[[], tuple[Array, Indices]]

_PRODUCT_BLOCK = 128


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
        data = partial(named_rows, "letter", n_rows)
        fit = _measure(f"RLMM, letter, {n_rows:,} rows", RLMM(tol=1e-6), data)
        product = timed(partial(_half_product, data()[0]), 5)[0]
        notes = f"{fit.notes}; the time of {fit.seconds / product:.0f} half-products"
        yield fit._replace(baseline="40 half-products", baseline_seconds=40 * product, notes=notes)


def large_fits(options: Options) -> Iterator[Measurement]:
    whole = partial(named_rows, "letter")
    few_labels = partial(whole, labeled_share=0.05)
    fits: tuple[tuple[str, Any, _Data], ...] = (
        ("CDML, letter, 200 bases", CDML(bases=200), whole),
        ("LMNN, letter", LMNN(), whole),
        ("S-RLMM, letter, 5% labelled", SRLMM(), few_labels),
        ("S-CDML, letter, 5% labelled", SCDML(), few_labels),
        ("RLMM, 100,000 × 16", RLMM(), partial(blobs, 100_000, 16, 1.0)),
        ("RLMM, Isolet group, 617 features", RLMM(), partial(named_rows, "isolet1")),
        ("RLMM, 200 × 10,000", RLMM(), partial(blobs, 200, 10_000, 0.1)),
    )
    for work, model, data in fits:
        yield _measure(work, model.set_params(tol=1e-4), data)


def composed(options: Options) -> Iterator[Measurement]:
    """The manual's own objective, whose two rules are swept."""
    model, data = CustomMetric(_own_objective, tol=1e-3), partial(named_rows, "letter", 5_000)
    yield _measure("a composition, letter, 5,000 rows", model, data)


def _own_objective(X: Array, y: Indices) -> problems.Problem:
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    losses = t.squared_hinge(near - 0.5), t.logistic(1.5 - far, weight=2.0)
    return problems.compose(X, [*losses, t.frobenius(0.1), t.trace(0.01)])


def _measure(work: str, model: Any, data: _Data) -> Measurement:
    (seconds, outcome), megabytes = in_new_process(partial(_fit, model, data))
    return Measurement(work, seconds, notes=f"{outcome}; peak {megabytes:,.0f} MB")


def _fit(model: Any, data: _Data) -> tuple[float, str]:
    # This loads the kernels, or compiles them, outside the timer.
    X, y = blobs(600, 4, 1.0)
    RLMM().fit(X, y)
    LMNN().fit(X, y)
    X, y = data()
    seconds, solution = timed(lambda: model.fit(X, y).solution_)
    if solution.step_gap is not None:
        return seconds, f"step gap {solution.step_gap:.1e}"
    return seconds, f"gap {solution.gap:.1e}"


def blobs(n_rows: int, n_features: int, separation: float) -> tuple[Array, Indices]:
    """Ten Gaussian classes that overlap."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 10
    centres = separation * rng.standard_normal((10, n_features))
    return centres[y] + rng.standard_normal((n_rows, n_features)), y


def _half_product(X: Array) -> None:
    """Form the upper half of XXᵀ block by block, on all of BLAS's threads."""
    buffer = np.empty(_PRODUCT_BLOCK * len(X))
    for first in range(0, len(X), _PRODUCT_BLOCK):
        block, rest = X[first : first + _PRODUCT_BLOCK], X[first:]
        np.matmul(block, rest.T, out=buffer[: len(block) * len(rest)].reshape(len(block), -1))
