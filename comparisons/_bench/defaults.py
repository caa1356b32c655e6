"""Accuracy and CPU time of the methods with default arguments, for docs/choosing-a-method.md.

Run it as ``python -m certmetric.comparisons._bench.defaults``. Each fit is printed as a CSV row on
standard error as soon as it is done, and the tables follow on standard output.
"""

import argparse
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from certmetric._numerics import running_on, thread_pools
from certmetric.comparisons._datasets import ISOLET, load_dataset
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
_MOST_ROWS = 5000
_ISOLET_COMPONENTS = 50


class Fit(NamedTuple):
    """One method on one split. The accuracy is in percent."""

    dataset: str
    seed: int
    method: str
    accuracy: float
    seconds: float
    gap: float | None


def split(name: str, seed: int) -> tuple[Any, Any, Any, Any]:
    """Return training rows, test rows and their labels: 70/30, z-scored on the training rows."""
    X, y = load_dataset(name)
    if len(X) > _MOST_ROWS:
        X, _, y, _ = train_test_split(X, y, train_size=_MOST_ROWS, stratify=y, random_state=seed)
    train, test, *labels = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
    reduction = [PCA(_ISOLET_COMPONENTS, svd_solver="full")] if name in ISOLET else []
    prepare = make_pipeline(StandardScaler(), *reduction).fit(train)
    return prepare.transform(train), prepare.transform(test), labels[0], labels[1]


def measure(name: str, seed: int, methods: Sequence[str]) -> Iterator[Fit]:
    """Fit each method on one split, and score it by 3-NN."""
    train, test, train_labels, test_labels = split(name, seed)
    for method in methods:
        started = time.process_time()
        model = METHODS[method]().fit(train, train_labels)
        seconds = time.process_time() - started
        voter = KNeighborsClassifier(3).fit(model.transform(train), train_labels)
        accuracy = 100 * voter.score(model.transform(test), test_labels)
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
