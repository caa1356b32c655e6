"""MCML's speed on sentence embeddings, and its memory on many of them."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from certmetric import MCML, LocalRLMM, fast, problems
from certmetric._numerics import Array, Indices, Mask, running_on, thread_pools
from certmetric._operators import Floats
from certmetric.comparisons._bench.timing import Measurement, Options, in_new_process, timed
from certmetric.comparisons._datasets import FOLDER_VARIABLE

_TOL = 1e-4


def arrays(name: str) -> dict[str, Any]:
    """Read NAME.npz from the folder of data sets."""
    path = Path(os.environ.get(FOLDER_VARIABLE, ""), f"{name}.npz").expanduser()
    if not path.exists():
        raise OSError(f"put {name}.npz in the folder that {FOLDER_VARIABLE} names")
    with np.load(path) as archive:
        return dict(archive)


def first_of_each_class(y: Indices, count: int) -> Mask:
    order, ranks = np.argsort(y, kind="stable"), np.empty(len(y), dtype=np.int64)
    ranks[order] = np.arange(len(y)) - np.searchsorted(y[order], y[order])
    return ranks < count


def speed(options: Options) -> Iterator[Measurement]:
    """CPU seconds on one thread, on banking77's training rows, to a gap of 1e-4."""
    data = arrays("banking77")
    X, y = data["X"][~data["is_test"]].astype(np.float64), data["y"][~data["is_test"]]
    few = first_of_each_class(y, 10)
    with thread_pools().limit(limits=1), running_on(threads=1):
        yield from _against_numpy(X[few], y[few], repeats=3)
        yield from _against_numpy(X, y, repeats=1)
        LocalRLMM().fit(X[:40, :4], np.arange(40) % 2)  # loads the kernels, untimed
        ours = _cpu(lambda: MCML(tol=_TOL).fit(X[few], y[few]), 3)
        local = _cpu(lambda: LocalRLMM(tol=_TOL).fit(X[few], y[few]), 1)
        yield Measurement("MCML's fit, 770 rows", ours, "LocalRLMM", local, notes="CPU time")


def _against_numpy(X: Array, y: Indices, repeats: int) -> Iterator[Measurement]:
    model = MCML().fit(X, y)
    rows, reg, enough = model.problem_.X, model.reg_, model.lower_bound_ * (1 + _TOL)
    ours = _cpu(lambda: fast.solve(problems.mcml(rows, y, reg=reg), tol=_TOL), repeats)
    for kind in (np.float32, np.float64):
        plain = _cpu(partial(plain_lbfgs, rows.astype(kind), y, reg, enough), repeats)
        baseline = f"NumPy L-BFGS, {kind.__name__}"
        yield Measurement(
            f"MCML's problem, {len(X):,} rows", ours, baseline, plain, notes="CPU time"
        )


def _cpu(work: Callable[[], object], repeats: int) -> float:
    return timed(work, repeats, time.process_time)[0]


def plain_lbfgs(rows: Floats, y: Indices, reg: float, enough: float) -> float:
    """Run SciPy's L-BFGS on a square factor, with n × n arrays in the precision of `rows`.

    It proves nothing, and is stopped once its objective is down to `enough`. Returns that.
    """
    identity = np.eye(rows.shape[1], dtype=rows.dtype)
    mates = (y[:, None] == y) & ~np.eye(len(y), dtype=bool)
    targets = (mates / mates.sum(axis=1, keepdims=True)).astype(rows.dtype)

    def objective(flat: Array) -> tuple[float, Floats]:
        L = flat.reshape(identity.shape).astype(rows.dtype)
        Z, shift = rows @ L.T, L.T @ L - identity
        lengths = np.sum(Z * Z, axis=1)
        distances = lengths[:, None] + lengths - 2 * Z @ Z.T
        value = np.sum(targets * distances, dtype=np.float64)
        np.fill_diagonal(distances, np.inf)
        least = distances.min(axis=1, keepdims=True)
        odds = np.exp(least - distances)
        totals = odds.sum(axis=1, keepdims=True)
        value += np.sum(np.log(totals) - least, dtype=np.float64) + reg * np.sum(shift**2)
        links = targets - odds / totals
        links += links.T
        pushed = links.sum(axis=1)[:, None] * Z - links @ Z
        return float(value), (2 * pushed.T @ rows + 4 * reg * L @ shift).ravel().astype(np.float64)

    def stop(intermediate_result: OptimizeResult) -> None:
        if intermediate_result.fun <= enough:
            raise StopIteration

    start = identity.ravel().astype(np.float64)
    return float(minimize(objective, start, jac=True, method="L-BFGS-B", callback=stop).fun)


def scale(options: Options) -> Iterator[Measurement]:
    (seconds, notes), megabytes = in_new_process(_large_fit)
    yield Measurement("MCML, 20,000 × 768", seconds, notes=f"{notes}; peak {megabytes:,.0f} MB")


def _large_fit() -> tuple[float, str]:
    """Fit 200 overlapping classes of unit rows, whose spectrum falls as embeddings' do."""
    rng, y = np.random.default_rng(0), np.arange(20_000) % 200
    spread = np.arange(1, 769, dtype=np.float32) ** -0.5
    X = rng.standard_normal((len(y), 768), dtype=np.float32) * spread
    X += 0.7 * rng.standard_normal((200, 768), dtype=np.float32)[y] * spread * (spread > 0.1)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    seconds, model = timed(lambda: MCML(tol=1e-3).fit(X, y))
    cpu = time.process_time()
    return seconds, f"gap {model.gap_:.1e} in {model.n_iter_} iterations, {cpu:.0f} CPU seconds"
