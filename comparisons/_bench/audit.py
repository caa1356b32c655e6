"""Every method that metric-learn has too, on the same constraints: objective and CPU time."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from certmetric import fast, problems
from certmetric._model import Composition, DiscriminantProblem
from certmetric._numerics import Array, Indices
from certmetric._operators import Metric
from certmetric._supervision import draw_pairs
from certmetric.comparisons._bench.peers import Split, peer_python, run_peer
from certmetric.comparisons._bench.timing import Measurement, Options, timed
from certmetric.problems import Problem, Solution


class Posed(NamedTuple):
    """One problem: how we build it, and metric-learn's class, settings and arrays for it."""

    build: Callable[[], Problem]
    peer: str
    settings: dict[str, Any]
    arrays: dict[str, Any]


def against_metric_learn(options: Options) -> Iterator[Measurement]:
    for name in ("wine", "sonar", "vehicle", "digits"):
        # All of digits is the large case. LMNN's peer is too slow for it, and RCA's is singular.
        is_large = name == "digits"
        split = Split.of(name, holds_out=not is_large)
        for title, posed in shared_problems(split.X, split.y).items():
            if not (is_large and title in ("LMNN", "RCA")):
                yield _race(f"{title}, {name}", posed, split, options)


def lmnn(options: Options) -> Iterator[Measurement]:
    for name in ("wine", "vehicle", "segment"):
        split = Split.of(name)
        yield _race(f"LMNN, {name}", _posed_lmnn(split.X, split.y), split, options)


def _race(work: str, posed: Posed, split: Split, options: Options) -> Measurement:
    job = {"settings": json.dumps(posed.settings), "time_limit": options.time_limit}
    answer = run_peer(peer_python(options), posed.peer, **job, **posed.arrays)
    return beside(work, posed.build, answer, split)


def _posed_lmnn(X: Array, y: Indices) -> Posed:
    return Posed(partial(problems.lmnn, X, y), "LMNN", {"random_state": 0}, {"X": X, "y": y})


def shared_problems(X: Array, y: Indices) -> dict[str, Posed]:
    """The settings are metric-learn's defaults, but for SDML's η, which must keep it bounded."""
    similar, dissimilar = draw_pairs(X, y, None, np.random.default_rng(0))
    pairs, quadruplets = np.vstack([similar, dissimilar]), np.hstack([similar, dissimilar])
    signs, seed = np.repeat([1, -1], len(similar)), {"random_state": 0}
    rank = min(int(y.max()), X.shape[1])

    def on_pairs(builder: Callable[..., Problem], **params: Any) -> Callable[[], Problem]:
        return partial(builder, X, pairs=pairs, pair_labels=signs, **params)

    labeled, points, scml = {"X": X, "y": y}, {"X": X[pairs], "y": signs}, problems.scml(X, y)
    bounds = problems.itml(X, pairs=pairs, pair_labels=signs).facts["bounds"]
    eta = on_pairs(problems.sdml)().params["loss_weight"]
    return {
        "LMNN": _posed_lmnn(X, y),
        "ITML": Posed(on_pairs(problems.itml), "ITML", {}, {**points, "bounds": bounds}),
        "MMC": Posed(on_pairs(problems.mmc, ridge=0), "MMC", {}, points),
        "diagonal MMC": Posed(
            on_pairs(problems.mmc, ridge=0, diagonal=True), "MMC", {"diagonal": True}, points
        ),
        "LSML": Posed(
            partial(problems.lsml, X, quadruplets=quadruplets, reg=1),
            "LSML",
            {},
            {"X": X[quadruplets]},
        ),
        "SDML": Posed(on_pairs(problems.sdml), "SDML", {"balance_param": eta}, points),
        "SCML": Posed(
            partial(problems.scml, X, triplets=scml.triplets, bases=scml.bases, reg=1e-5),
            "SCML",
            seed,
            {"X": X[scml.triplets], "bases": scml.bases},
        ),
        "LFDA": Posed(
            partial(problems.lfda, X, y, n_components=rank, ridge=1e-6),
            "LFDA",
            {"n_components": rank, "embedding_type": "plain"},
            labeled,
        ),
        "RCA": Posed(partial(problems.rca, X, y, ridge=0), "RCA", {}, labeled),
    }


def beside(
    work: str, build: Callable[[], Problem], answer: dict[str, Any], split: Split
) -> Measurement:
    seconds, ours = timed(lambda: fast.solve(build()), 2, time.process_time)
    if "targets" in answer:
        ours = _with_targets(ours, answer["targets"], split)
    notes = f"objective {ours.objective:.7g} (gap {ours.gap:.1e}) against "
    if "factor" not in answer or not np.isfinite(answer["factor"]).all():
        failure = f"it failed ({str(answer.get('error', 'not finite'))[-80:]})"
        notes += f"none: {'it was stopped' if 'is_stopped' in answer else failure}"
    else:
        notes += f"{their_objective(ours.problem, answer):.7g}"
        notes += f" at iteration {answer['n_iter']}" if answer["n_iter"] >= 0 else ""
        if len(split.y_test) and len(answer["factor"]):
            notes += f"; {split.compared(ours.factor, answer['factor'])}"
    is_stopped = "is_stopped" in answer
    return Measurement(work, seconds, "metric-learn", float(answer["seconds"]), is_stopped, notes)


def their_objective(problem: Problem, answer: dict[str, Any]) -> float:
    """Where the libraries normalise differently, theirs is judged at its best normalisation."""
    factor = answer["factor"]
    if "coef" in answer:
        return problem.objective(answer["coef"].ravel())
    if problem.method == "mmc":
        # At sA the objective is sa − √s·b, whose least is −b²/4a.
        once, fourfold = (problem.objective(Metric(root * factor)) for root in (1, 2))
        a = fourfold / 2 - once
        return -((a - once) ** 2) / (4 * a) if a > 0 else 0.0
    if problem.method == "rca":
        factor = factor / np.exp(np.linalg.slogdet(factor)[1] / len(factor))
    if isinstance(problem, DiscriminantProblem):
        spectrum = problem.within.spectrum
        factor = np.linalg.qr((factor @ spectrum.root).T)[0].T @ spectrum.whitener
    return problem.objective(Metric(factor))


def _with_targets(ours: Solution, targets: Indices, split: Split) -> Solution:
    """Solve LMNN again with metric-learn's target neighbours, if it broke ties otherwise.

    This is only to compare objectives. It lists every triplet, which a user's fit never does.
    """
    assert isinstance(ours.problem, Composition)
    assert ours.problem.whitening is not None
    if np.array_equal(np.sort(targets).ravel(), ours.problem.whitening.pairs[:, 1]):
        return ours
    rows, rivals = np.nonzero(split.y[:, None] != split.y)
    triplets = [np.column_stack([rows, column[rows], rivals]) for column in targets.T]
    return fast.solve(problems.lmnn(split.X, triplets=np.vstack(triplets)), warm_start=ours.matrix)
