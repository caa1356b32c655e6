"""How near the solvers come to the optimum on small random problems, many of them degenerate.

Usage: python -m certmetric.comparisons._bench.accuracy {subgradient,admm,smoothed,srlmm} COUNT
"""

import sys
import time

import numpy as np

from certmetric import fast, problems, reference
from certmetric._numerics import Array, Indices
from certmetric.problems import Problem


def small_data(rng: np.random.Generator) -> tuple[Array, Indices]:
    """Draw 2 to 30 rows of 1 to 8 features, often degenerate, at a mean squared distance near 1."""
    n, d = rng.choice([2, 3, 4, 5, 6, 8, 10, 14, 20, 30]), rng.choice([1, 2, 2, 3, 3, 4, 5, 6, 8])
    y = rng.integers(rng.integers(2, 5), size=n)
    y[:2] = 0, 1
    X = rng.standard_normal((n, d)) + rng.choice([0, 1, 3]) * rng.standard_normal((4, d))[y]
    if rng.random() < 0.25:
        X = np.round(X)
    if rng.random() < 0.25:
        X[rng.integers(n, size=n // 3 + 1)] = X[rng.integers(n, size=n // 3 + 1)]
    if rng.random() < 0.2:
        X[:, rng.integers(d)] = 3
    if rng.random() < 0.3:
        X = X * 10 ** rng.uniform(-1, 1, d)
    if rng.random() < 0.15:
        X = X @ rng.standard_normal((d, d))
    spread = np.sqrt(2 * X.var(axis=0, ddof=1).sum())
    return (X / spread * rng.uniform(0.7, 1.4) if spread > 1e-9 else X), y


def small_problem(solver: str, seed: int) -> Problem:
    rng = np.random.default_rng(seed)
    X, y = small_data(rng)
    if solver == "subgradient":
        reg, gamma = rng.choice([0.01, 0.01, 0.1, 1, 100]), rng.choice([0, 0.01, 1, 10, 100, 1e4])
        return problems.rlmm(X, y, reg=reg, triplet_weight=gamma, margin=rng.choice([0.1, 0.5, 1]))
    reg, bases = rng.choice([1e-4, 1e-4, 1e-3, 0.01, 1, 1e3]), rng.choice([1, 3, 8, 20, 50, 80])
    cone = ["free", "simplex", "psd"][seed % 3]
    return problems.cdml(X, y, reg=reg, bases=bases, cone=cone, random_state=seed)


def accuracy(solver: str, count: int) -> None:
    """Compare default solves with `newton`'s objective, in the gap's units."""
    excess, seconds = [], []
    fast.solve(small_problem(solver, 0), solver, max_iter=2)
    for seed in range(count):
        problem, started = small_problem(solver, seed), time.process_time()
        found = fast.solve(problem, solver)
        seconds.append(time.process_time() - started)
        excess.append(problem.gap(found.objective, fast.solve(problem, tol=1e-8).objective))
    print(
        f"{solver}: {np.sum(np.array(excess) <= 1e-3)} of {count} within 1e-3, worst "
        f"{max(excess):.0e}; CPU seconds: median {np.median(seconds):.2f}, most {max(seconds):.1f}"
    )


def global_optima(count: int) -> None:
    """Count S-RLMM's global optima: 4 labelled and 2 unlabelled rows give 9 unlabelled pairs."""
    for beta in (0.01, 1.0):
        hits = dict.fromkeys(fast.solvers("srlmm"), 0)
        for seed in range(count):
            X = np.random.default_rng(seed).standard_normal((6, 2)) + [[0, 0], [2, 0]] * 3
            X /= np.sqrt(2 * X.var(axis=0, ddof=1).sum())
            problem = problems.srlmm(X, [0, 1, 0, 1, -1, -1], reg=0.1, unlabeled_weight=beta)
            best = reference.solve(problem, exhaustive=True).objective
            for solver in hits:
                hits[solver] += problem.gap(fast.solve(problem, solver).objective, best) <= 1e-4
        print(f"β = {beta}: of {count},", hits)


if __name__ == "__main__":
    name, count = sys.argv[1], int(sys.argv[2])
    if name == "srlmm":
        global_optima(count)
    else:
        accuracy(name, count)
