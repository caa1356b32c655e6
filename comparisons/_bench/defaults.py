"""Accuracy and CPU time of the methods with default arguments, for docs/choosing-a-method.md.

Run it as ``python -m certmetric.comparisons._bench.defaults``. Each fit is printed as a CSV row on
standard error as soon as it is done, and the tables follow on standard output.
"""

import argparse
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.preprocessing import FunctionTransformer

from certmetric._numerics import running_on, thread_pools
from certmetric.comparisons._bench.peers import Split
from certmetric.comparisons._bench.timing import timed
from certmetric.estimators import ITML, LMNN, LocalRLMM

DATASETS = (
    "wine",
    "balance-scale",
    "breast-cancer",
    "glass",
    "vehicle",
    "segment",
    "ionosphere",
    "sonar",
    "digits",
    "isolet1",
    "letter",
)
METHODS = {
    "Euclidean": FunctionTransformer,
    "LDA": LinearDiscriminantAnalysis,
    "NCA": NeighborhoodComponentsAnalysis,
    "ITML": ITML,
    "LMNN": LMNN,
    "LocalRLMM": LocalRLMM,
}


class Fit(NamedTuple):
    """One method on one split. The accuracy is in percent."""

    dataset: str
    seed: int
    method: str
    accuracy: float
    seconds: float
    gap: float | None


def measure(name: str, seed: int, methods: Sequence[str]) -> Iterator[Fit]:
    """Fit each method on one split, and score it by 3-NN."""
    split = Split.of(name, seed)
    for method in methods:
        fit = partial(METHODS[method]().fit, split.X, split.y)
        seconds, model = timed(fit, clock=time.process_time)
        accuracy = 100 * split.accuracy(model.transform)
        yield Fit(name, seed, method, accuracy, seconds, getattr(model, "gap_", None))


def table(fits: Sequence[Any], column: str, digits: int) -> str:
    """Return the means of `column` as a Markdown table, with a last row of their means."""
    means = pd.DataFrame(fits).pivot_table(column, "dataset", "method", sort=False)
    means.loc["mean"] = means.mean()
    rows = [["", *means.columns], ["---", *["---:"] * means.shape[1]]]
    rows += [[name, *(f"{value:.{digits}f}" for value in row)] for name, row in means.iterrows()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the benchmark on one thread."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", nargs="+", default=DATASETS)
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(10))
    options = parser.parse_args(arguments)
    fits = []
    with thread_pools().limit(limits=1), running_on(threads=1):
        list(measure("wine", 0, options.methods))  # loads the compiled code, untimed
        for seed in options.seeds:
            for name in options.datasets:
                for fit in measure(name, seed, options.methods):
                    print(*fit, sep=",", file=sys.stderr, flush=True)
                    fits.append(fit)
    print(f"3-NN accuracy, %\n\n{table(fits, 'accuracy', 1)}\n")
    print(f"CPU seconds per fit\n\n{table(fits, 'seconds', 2)}")


if __name__ == "__main__":
    main()
