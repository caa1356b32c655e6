"""Runs other libraries. Here, LMNN beside mlpack's LMNN and scikit-learn's NCA."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from certmetric import fast, problems
from certmetric._numerics import Array, Indices
from certmetric.comparisons._bench.scale import named_rows
from certmetric.comparisons._bench.timing import Measurement, Options, timed
from certmetric.comparisons._datasets import ISOLET

_MOST_ROWS = 5000
_ISOLET_COMPONENTS = 50


class Split(NamedTuple):
    """Training rows and test rows, 70 to 30 and z-scored on the former. Isolet is then reduced."""

    X: Array
    y: Indices
    X_test: Array
    y_test: Indices

    @classmethod
    def of(cls, name: str, seed: int = 0, *, holds_out: bool = True) -> "Split":
        X, y = named_rows(name)
        if not holds_out:
            return cls(StandardScaler().fit_transform(X), y, X[:0], y[:0])
        if len(X) > _MOST_ROWS:
            X, _, y, _ = train_test_split(
                X, y, train_size=_MOST_ROWS, stratify=y, random_state=seed
            )
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
        reduction = [PCA(_ISOLET_COMPONENTS, svd_solver="full")] if name in ISOLET else []
        prepare = make_pipeline(StandardScaler(), *reduction).fit(X)
        return cls(prepare.transform(X), y, prepare.transform(X_test), y_test)

    def accuracy(self, transform: Callable[[Array], Array]) -> float:
        """Return the share of test rows that 3-NN labels correctly after `transform`."""
        voters = KNeighborsClassifier(3).fit(transform(self.X), self.y)
        return float(voters.score(transform(self.X_test), self.y_test))

    def compared(self, ours: Array, theirs: Array) -> str:
        """Word the accuracies under two metrics, each given by its factor."""
        own, other = self.accuracy(lambda X: X @ ours.T), self.accuracy(lambda X: X @ theirs.T)
        return f"accuracy {own:.1%} against {other:.1%}"


def against_peers(options: Options) -> Iterator[Measurement]:
    """These peers minimise something else, so the measure is 3-NN accuracy."""
    python = peer_python(options)
    for name in ("wine", "vehicle", "segment"):
        yield from _other_objectives(name, python)


def _other_objectives(name: str, python: Path) -> Iterator[Measurement]:
    split = Split.of(name)
    X, y, nca = split.X, split.y, NeighborhoodComponentsAnalysis(random_state=0)
    seconds, ours = timed(lambda: fast.solve(problems.lmnn(X, y)), 3)
    mlpack = run_peer(python, "mlpack", X=X, y=y)
    rivals = {
        "mlpack's LMNN": (float(mlpack["seconds"]), mlpack["factor"]),
        "NCA": timed(lambda: nca.fit(X, y).components_),
    }
    for rival, (rival_seconds, factor) in rivals.items():
        notes = split.compared(ours.factor, factor)
        yield Measurement(f"LMNN, 70% of {name}", seconds, rival, rival_seconds, notes=notes)


def peer_python(options: Options) -> Path:
    if options.peer_python is None:
        raise ValueError(
            "the peers need --peer-python: an interpreter that has metric-learn 0.7.0, "
            "scikit-learn 1.7.2 and mlpack"
        )
    return options.peer_python


def run_peer(python: Path, peer: str, **job: Any) -> dict[str, Any]:
    """Return the arrays with which `peer_fit` answers."""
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
            return dict(result)
