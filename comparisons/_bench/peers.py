"""LMNN and ITML against metric-learn, and LMNN beside mlpack's LMNN and scikit-learn's NCA."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.preprocessing import StandardScaler

from certmetric import fast, problems
from certmetric._distances import Metric
from certmetric._numerics import Array, Indices
from certmetric.comparisons._bench.timing import Measurement, Options, timed
from certmetric.comparisons._datasets import load_dataset
from certmetric.problems import Solution

_LMNN_DATA = ("wine", "vehicle", "segment")


def against_peers(options: Options) -> Iterator[Measurement]:
    if options.peer_python is None:
        raise ValueError(
            "the peers need --peer-python: an interpreter that has metric-learn 0.7.0, "
            "scikit-learn 1.7.2 and mlpack"
        )
    for name in _LMNN_DATA:
        yield _lmnn(name, options.peer_python)
    yield _itml(options.peer_python)
    for name in _LMNN_DATA:
        yield from _other_objectives(name, options.peer_python)


def _lmnn(name: str, python: Path) -> Measurement:
    X, y = _standardised(name)
    seconds, ours = timed(lambda: fast.solve(problems.lmnn(X, y)), 3)
    return _beside(f"LMNN, {name}", seconds, ours, *_peer(python, "lmnn", X=X, y=y))


def _itml(python: Path) -> Measurement:
    X, y = _standardised("digits")
    posed = problems.itml(X, y)
    seconds, ours = timed(lambda: fast.solve(problems.itml(X, y)), 3)
    job = {"pairs": posed.pairs, "signs": posed.pair_labels, "bounds": posed.bounds}
    return _beside("ITML, digits", seconds, ours, *_peer(python, "itml", X=X, y=y, **job))


def _beside(
    work: str, seconds: float, ours: Solution, peer_seconds: float, factor: Array
) -> Measurement:
    theirs = ours.problem.objective(Metric(factor))
    notes = f"objective {ours.objective:.7g} (gap {ours.gap:.1e}) against {theirs:.7g}"
    return Measurement(work, seconds, "metric-learn", peer_seconds, notes=notes)


def _other_objectives(name: str, python: Path) -> Iterator[Measurement]:
    """These peers minimise something else, so the measure is 3-NN accuracy on 30% of the rows."""
    rows, labels = _standardised(name)
    X, X_test, y, y_test = train_test_split(
        rows, labels, test_size=0.3, stratify=labels, random_state=0
    )

    def accuracy(factor: Array) -> float:
        return float(KNeighborsClassifier(3).fit(X @ factor.T, y).score(X_test @ factor.T, y_test))

    seconds, ours = timed(lambda: fast.solve(problems.lmnn(X, y)), 3)
    rivals = {
        "mlpack's LMNN": _peer(python, "mlpack", X=X, y=y),
        "NCA": timed(lambda: NeighborhoodComponentsAnalysis(random_state=0).fit(X, y).components_),
    }
    for rival, (rival_seconds, factor) in rivals.items():
        notes = f"accuracy {accuracy(ours.factor):.1%} against {accuracy(factor):.1%}"
        yield Measurement(f"LMNN, 70% of {name}", seconds, rival, rival_seconds, notes=notes)


def _standardised(name: str) -> tuple[Array, Indices]:
    X, labels = load_dataset(name)
    return StandardScaler().fit_transform(X), np.unique(labels, return_inverse=True)[1]


def _peer(python: Path, peer: str, **job: Any) -> tuple[float, Array]:
    """Return the seconds that the peer's fit took, and its factor."""
    with tempfile.TemporaryDirectory() as folder:
        asked, answered = Path(folder, "job.npz"), Path(folder, "result.npz")
        np.savez(asked, **job)
        script = Path(__file__).with_name("peer_fit.py")
        run = subprocess.run(
            [python, "-I", script, peer, asked, answered], capture_output=True, text=True
        )
        if run.returncode:
            last_line = (run.stderr.strip().splitlines() or ["no message"])[-1]
            raise ValueError(f"{python} could not fit the peer's model: {last_line}")
        with np.load(answered) as result:
            return float(result["seconds"]), result["factor"]
