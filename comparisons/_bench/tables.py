"""The figures of docs/tables.md: TableMetric beside the yardsticks, on one thread.

Run ``python -m certmetric.comparisons._bench.tables``. Each fit is printed as a CSV row on standard
error as soon as it is done, and the tables follow on standard output.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from certmetric._numerics import running_on, thread_pools
from certmetric.comparisons._bench.defaults import table
from certmetric.comparisons._bench.public_tables import SETS, load_table
from certmetric.comparisons._bench.timing import peak_megabytes
from certmetric.comparisons._engine import encoded
from certmetric.comparisons._methods import CLASSIFIERS, REGRESSORS

_MOST_ROWS = 800
# A forest gives some true classes a probability of 0, which would make its log-loss infinite.
_LEAST_PROBABILITY = 1e-3
_KNN_GRID = {"n_neighbors": (1, 3, 5, 10, 20, 40), "weights": ("uniform", "distance")}


class Fit(NamedTuple):
    """One method on one split. The score is accuracy or R², in percent."""

    dataset: str
    method: str
    score: float
    log_loss: float
    seconds: float
    step_gap: float | None


def models(*, is_numeric: bool) -> dict[str, Any]:
    """Return the methods with their defaults. Ridge regression and k-NN tune themselves."""
    recipes = REGRESSORS if is_numeric else CLASSIFIERS
    found = {name: recipe.build({}, seed=0) for name, recipe in recipes.items()}
    if is_numeric:
        tuned = GridSearchCV(
            KNeighborsRegressor(), _KNN_GRID, cv=KFold(3, shuffle=True, random_state=0)
        )
        found["linear"] = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 7)))
        found["k-NN"] = make_pipeline(StandardScaler(), tuned)
    return found


def measure(name: str, X: pd.DataFrame, y: Any, split: Any, methods: Any) -> Iterator[Fit]:
    """Fit and score each method. All but ours get one-hot text and medians for missing cells."""
    (train, test), plain = split, encoded(X, split[0])
    for method, template in methods.items():
        rows, started = X if method == "tablemetric" else plain, time.process_time()
        model = clone(template).fit(rows.take(train, axis=0), y[train])
        seconds, loss, held = time.process_time() - started, np.nan, rows.take(test, axis=0)
        if hasattr(model, "predict_proba"):
            right = np.sum(model.predict_proba(held) * (y[test, None] == model.classes_), axis=1)
            loss = -np.log(np.maximum(right, _LEAST_PROBABILITY)).mean()
        score, gap = 100 * model.score(held, y[test]), getattr(model, "step_gap_", None)
        fit = Fit(name, method, score, loss, seconds, gap)
        print(*fit, sep=",", file=sys.stderr, flush=True)
        yield fit


def _folds(name: str, *, is_numeric: bool) -> Iterator[tuple[pd.DataFrame, Any, Any]]:
    """Yield a sample of a table's rows and their targets, with each of five splits of them."""
    X, y = load_table(name, is_numeric=is_numeric)
    kept = np.random.default_rng(1).permutation(len(X))[:_MOST_ROWS]
    for split in KFold(5, shuffle=True, random_state=1).split(kept):
        yield X.iloc[kept], y[kept], split


def accuracy(part: str, only: Sequence[str] | None) -> None:
    """Score a set of tables by five-fold cross-validation."""
    for is_numeric, names in zip((False, True), SETS[part], strict=True):
        methods = {k: v for k, v in models(is_numeric=is_numeric).items() if k in (only or [k])}
        if not methods:  # k-NN is only among those for a numeric target.
            continue
        fits: list[Fit] = []
        for name in names.split():
            for X, y, split in _folds(name, is_numeric=is_numeric):
                fits += measure(name, X, y, split, methods)
        print(f"{part}: {'R²' if is_numeric else 'accuracy'}, %\n\n{table(fits, 'score', 1)}\n")
        if not is_numeric:
            print(f"{part}: log-loss\n\n{table(fits, 'log_loss', 3)}\n")


def coverage(part: str) -> None:
    """Print how many targets the 90% intervals hold, by five-fold cross-validation."""
    shares, (_, names) = {}, SETS[part]
    for name in names.split():
        hits = []
        for X, y, (train, test) in _folds(name, is_numeric=True):
            model = REGRESSORS["tablemetric"].build({}, seed=0)
            low, high = model.fit(X.iloc[train], y[train]).predict_interval(X.iloc[test]).T
            hits.append((low <= y[test]) & (y[test] <= high))
        shares[name] = 100 * np.concatenate(hits).mean()
    found = pd.Series(shares)
    print(f"{part}: coverage, %\n\n{found.round(1).to_string()}\nmean {found.mean():.1f}\n")


def _drawn(n_rows: int, n_columns: int) -> tuple[pd.DataFrame, Any]:
    X, y = make_classification(n_rows, n_columns, n_informative=n_columns // 2, random_state=0)
    return pd.DataFrame(X), y


def speed() -> None:
    """Time fits on 1,000 rows: the least of three."""
    tables = {f"{n} drawn columns": (*_drawn(1005, n), False) for n in (10, 30, 100, 1000)}
    for name in ("AER/HMDA:deny", "modeldata/wa_churn:churn", "segment", "ISLR/Wage:logwage"):
        is_numeric = name.endswith("logwage")
        tables[name] = (*load_table(name, is_numeric=is_numeric), is_numeric)
    fits = []
    for name, (X, y, is_numeric) in tables.items():
        order = np.random.default_rng(1).permutation(len(X))
        for method, model in list(models(is_numeric=is_numeric).items())[:2]:
            split = order[:1000], order[-5:]
            tries = [fit for _ in range(3) for fit in measure(name, X, y, split, {method: model})]
            fits.append(min(tries, key=lambda fit: fit.seconds))
    print(f"CPU seconds for a fit on 1,000 rows\n\n{table(fits, 'seconds', 2)}\n")


def scale() -> None:
    """Fit on many rows of 30 numeric columns. The peak memory is that of the whole process."""
    for n_rows in (25_000, 50_000, 100_000):
        split = np.arange(n_rows), n_rows + np.arange(1000)
        ours = {"tablemetric": models(is_numeric=False)["tablemetric"]}
        (fit,) = measure(f"{n_rows} rows", *_drawn(n_rows + 1000, 30), split, ours)
        gigabytes = peak_megabytes() / 1000
        print(f"{n_rows:,} rows: {fit.seconds:.1f} CPU seconds, {gigabytes:.2f} GB\n")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the parts that are named, or all."""
    parts = ["scale", "speed", *SETS, *(f"{name}-coverage" for name in SETS)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    parser.add_argument("--methods", nargs="+", choices=list(models(is_numeric=True)))
    options = parser.parse_args(arguments)
    with thread_pools().limit(limits=1), running_on(threads=1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for part in options.parts:
            if part in SETS:
                accuracy(part, options.methods)
            elif part.endswith("-coverage"):
                coverage(part.removesuffix("-coverage"))
            else:
                (speed if part == "speed" else scale)()


if __name__ == "__main__":
    main()
