"""Chooses the regularisation by cross-validation along a warm-started path."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import check_cv

from certmetric._numerics import Array, Indices, checks
from certmetric._supervision import pair_lengths
from certmetric.estimators._solving import Runner
from certmetric.estimators._training import Training
from certmetric.estimators._voting import DEFAULT_VOTERS, nearest, vote
from certmetric.problems import Solution

# Under strong regularisation the objective is nearly flat, and a wider gap hides the metric.
FOLD_TOL = 1e-4

# A fold is what to learn from, and a function that scores all rows once they are transformed.
Fold = tuple[Training, Callable[[Array], float]]


def cross_validate(
    solve: Callable[[Training, float, Runner, Solution | None], tuple[Solution, Array, object]],
    training: Training,
    values: Sequence[float],
    cv: Any,
    runner: Runner,
) -> dict[str, Array]:
    """Score each of `values` on each fold. Every solve starts from the one before it."""
    scores: list[list[float]] = []
    gaps: list[list[float]] = []
    centred = training.X - training.X.mean(axis=0)
    for part, score in _folds(training, cv):
        if scores and runner.seconds_left() == 0:
            break
        solution = None
        scores.append([])
        gaps.append([])
        for value in values:
            with warnings.catch_warnings():
                # What a builder has to say about the data, it says for the final problem.
                warnings.simplefilter("ignore", UserWarning)
                solution, factor, _ = solve(part, value, runner, solution)
            embedded = centred @ factor.T if len(factor) else 0 * centred[:, :1]
            scores[-1].append(score(embedded))
            gaps[-1].append(solution.gap if solution.step_gap is None else solution.step_gap)
        runner.say(f"fold {len(scores)}: scores {np.round(scores[-1], 3).tolist()}")
    if not scores:
        raise ValueError("cv leaves nothing to test on: no class has two members")
    return {
        "values": np.array(values),
        "scores": np.array(scores).T,
        "mean_score": np.mean(scores, axis=0),
        "worst_gap": np.max(gaps, axis=0),
    }


def _folds(training: Training, cv: Any) -> Iterator[Fold]:
    """Hold out labelled rows if there are any, else pairs, triplets or quadruplets."""
    if training.y is not None:
        labeled = training.labeled
        for seen, held in _splits(cv, training.y[labeled], len(training.X), labeled):
            kept = training.y == checks.UNLABELED
            kept[labeled[seen]] = True
            yield (
                training.with_rows(kept),
                partial(_accuracy, training.y, labeled[seen], labeled[held]),
            )
    elif training.pairs is not None and training.pair_labels is not None:
        if np.all(training.pair_labels > 0):
            yield from _query_folds(training, training.pairs, cv)
            return
        if min(np.sum(training.pair_labels > 0), np.sum(training.pair_labels < 0)) < 2:
            raise ValueError("cross-validation needs two similar and two dissimilar pairs")
        for seen, held in _splits(cv, (training.pair_labels > 0).astype(np.int64)):
            if len(np.unique(training.pair_labels[held])) == 2:
                score = partial(_pair_auc, training.with_only("pairs", held))
                yield training.with_only("pairs", seen), score
    elif training.triplets is not None:
        for seen, held in _splits(cv, np.zeros(len(training.triplets), dtype=np.int64)):
            part = training.with_only("triplets", seen)
            yield part, partial(_share_in_order, training.triplets[held][:, [0, 1, 0, 2]], None)
    elif training.quadruplets is not None:
        for seen, held in _splits(cv, np.zeros(len(training.quadruplets), dtype=np.int64)):
            test = training.with_only("quadruplets", held)
            score = partial(_share_in_order, training.quadruplets[held], test.quadruplet_weights)
            yield training.with_only("quadruplets", seen), score
    else:
        raise ValueError("cross-validation needs class labels, pairs or triplets to score on")


def _query_folds(training: Training, pairs: Indices, cv: Any) -> Iterator[Fold]:
    """With similar pairs alone, hold out first rows, and let them search all second rows."""
    queries, numbers = np.unique(pairs[:, 0], return_inverse=True)
    for seen, held in _splits(cv, np.zeros(len(queries), dtype=np.int64)):
        asked = pairs[np.isin(numbers, held)]
        score = partial(_reciprocal_rank, asked, np.unique(pairs[:, 1]))
        yield training.with_only("pairs", np.isin(numbers, seen)), score


def _reciprocal_rank(pairs: Indices, documents: Indices, embedded: Array) -> float:
    """Return the mean of 1/rank of each pair's second row, counting the first ten ranks."""
    found = documents[nearest(embedded[documents], embedded[pairs[:, 0]], 11)[1]]
    ranks = np.cumsum(found != pairs[:, :1], axis=1)
    return float(
        np.sum(1 / ranks[(found == pairs[:, 1:]) & (ranks > 0) & (ranks <= 10)]) / len(pairs)
    )


def _splits(
    cv: Any, strata: Indices, n_rows: int = 0, positions: Indices | None = None
) -> Iterator[tuple[Indices, Indices]]:
    """Yield positions in `strata` to learn from and to test on.

    Splits that the user lists name rows of X, of which `positions` are in `strata`.
    """
    if isinstance(cv, Integral) or not (hasattr(cv, "split") or np.iterable(cv)):
        yield from _dealt(strata, checks.count("cv", cv, minimum=2))
    elif hasattr(cv, "split") or positions is None:
        yield from check_cv(cv).split(strata[:, None], strata)
    else:
        for split in cv:
            seen, held = (np.flatnonzero(np.isin(positions, np.arange(n_rows)[s])) for s in split)
            yield seen, held


def _dealt(strata: Indices, n_folds: int) -> Iterator[tuple[Indices, Indices]]:
    """Deal each stratum round the folds. A stratum's only member is never held out."""
    shuffled = np.random.default_rng(0).permutation(len(strata))
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    order = order[np.bincount(strata)[strata[order]] > 1]
    for fold in range(min(n_folds, len(order))):
        held = np.sort(order[fold::n_folds])
        yield np.setdiff1d(np.arange(len(strata)), held), held


def _accuracy(codes: Indices, seen: Indices, held: Indices, embedded: Array) -> float:
    predicted = vote(embedded[seen], codes[seen], embedded[held], DEFAULT_VOTERS)
    return float(np.mean(predicted == codes[held]))


def _pair_auc(held: Training, embedded: Array) -> float:
    assert held.pairs is not None
    scores = -pair_lengths(embedded, held.pairs)
    return float(roc_auc_score(held.pair_labels, scores, sample_weight=held.pair_weights))


def _share_in_order(quadruplets: Indices, weights: Array | None, embedded: Array) -> float:
    near, far = (pair_lengths(embedded, pairs) for pairs in np.hsplit(quadruplets, 2))
    return float(np.average(near < far, weights=weights))
