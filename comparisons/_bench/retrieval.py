"""Search with default arguments, for docs/search.md.

Run it as ``python -m certmetric.comparisons._bench.retrieval``. It prints a Markdown table.
"""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.preprocessing import FunctionTransformer

from certmetric import DCA, MCML
from certmetric._numerics import running_on, thread_pools
from certmetric.comparisons._bench.embeddings import arrays, first_of_each_class
from certmetric.comparisons._datasets import load_dataset
from certmetric.comparisons._engine import Part, score_named

METHODS: dict[str, Callable[[], Any]] = {
    "Euclidean": FunctionTransformer,
    "DCA": DCA,
    "MCML": MCML,
    "MCML, 16 components": lambda: MCML(n_components=16),
}
_TRAINING_PAIRS = 1500


def _rows(X: Any, y: Any) -> Part:
    return Part(np.asarray(X, dtype=np.float64), np.unique(y, return_inverse=True)[1])


def splits() -> Iterator[tuple[str, Part, Part]]:
    """Yield each set's training rows and queries. No default was chosen on the queries."""
    data = arrays("banking77")
    whole, is_test = _rows(data["X"], data["y"]), data["is_test"]
    train = whole.rows(~is_test)
    for count in (10, 40):
        few = train.rows(first_of_each_class(train.codes, count))
        yield f"banking77, {count} a class", few, whole.rows(is_test)
    for name in ("wordnet-topics", "wordnet-kinds"):
        data = arrays(name)
        whole = _rows(data["X"], data["y"])
        is_known = first_of_each_class(whole.codes, 35)
        yield name, whole.rows(is_known), whole.rows(~is_known)
    yield "isolet1, then isolet5", _rows(*load_dataset("isolet1")), _rows(*load_dataset("isolet5"))
    for name in ("optdigits", "letter"):
        whole = _rows(*load_dataset(name))
        yield name, whole.rows(slice(2500)), whole.rows(slice(-2500, None))


def cell(model: Any, known: Part, queries: Part, seconds: float) -> str:
    """Return 1-NN accuracy and MAP@R in percent, and the fit's CPU time."""
    known, queries = (Part(model.transform(part.X), part.codes) for part in (known, queries))
    scores = (score_named(name).compute(known, queries, 1, 0) for name in ("accuracy", "map@r"))
    text = " / ".join(f"{100 * score:.1f}" for score in scores)
    if not hasattr(model, "gap_"):
        return text
    gap = "" if model.status_ == "optimal" else f", gap {model.gap_:.2g}"
    return f"{text} ({seconds:.2g} s{gap})"


def pairs_line() -> str:
    """Learn from examples and their definitions, then search new definitions for new examples."""
    data = arrays("wordnet-pairs")
    points = np.stack([data["queries"], data["documents"]], axis=1).astype(np.float64)
    held, cells = points[_TRAINING_PAIRS:], []
    models = {"Euclidean": FunctionTransformer(), "MCML": MCML().fit(points[:_TRAINING_PAIRS])}
    for name, model in models.items():
        queries, documents = (
            Part(model.transform(held[:, i]), np.arange(len(held))) for i in (0, 1)
        )
        found = (score_named(f"recall@{k}").compute(documents, queries, 1, 0) for k in (1, 10))
        cells.append(f"{name} " + " / ".join(f"{100 * share:.1f}" for share in found))
    return f"wordnet-pairs, recall@1 / recall@10: {'; '.join(cells)}"


def main() -> None:
    """Run the benchmark on one thread."""
    print(f"| | rows × features | {' | '.join(METHODS)} |\n|---|{'---:|' * (1 + len(METHODS))}")
    with thread_pools().limit(limits=1), running_on(threads=1):
        for name, known, queries in splits():
            cells = [name, "{:,} × {}".format(*known.X.shape)]
            for make in METHODS.values():
                started = time.process_time()
                model = make().fit(*known)
                cells.append(cell(model, known, queries, time.process_time() - started))
            print(f"| {' | '.join(cells)} |", flush=True)
        print(f"\n{pairs_line()}")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"error: {error}")
