import itertools

import numpy as np
import pytest
from matplotlib.figure import Figure

from certmetric import comparisons, fast, problems
from certmetric import terms as t
from certmetric.comparisons import _race

Y = np.arange(14) % 2
PROBLEM = problems.rlmm(np.random.default_rng(0).normal(size=(14, 3)) / 2 + Y[:, None] / 2, Y)
BEST = fast.solve(PROBLEM, tol=1e-10)


def approaching(problem):
    """It changes its one array in place, and never ends."""
    A = np.eye(3)
    while True:
        A += 0.1 * (BEST.matrix - A)
        yield A


def test_a_users_solver_stops_at_a_proven_gap_beside_the_others(tmp_path):
    result = comparisons.race(PROBLEM, {"$mine_": approaching}, tol=1e-5)
    table = result.table()
    assert list(table.index) == [
        "$mine_",
        *fast.solvers("rlmm"),
        "reference (SCS)",
        "reference (CLARABEL)",
    ]
    own = result.solutions["$mine_"]
    assert own.status == "optimal"
    assert own.lower_bound <= BEST.objective <= own.objective <= BEST.objective * (1 + 2e-5)
    first = PROBLEM.objective(0.9 * np.eye(3) + 0.1 * BEST.matrix)
    assert own.history[0].objective == pytest.approx(first)
    assert 0 <= table["excess"].min() <= own.gap
    assert "$mine_" in str(result)
    figure = Figure(layout="constrained")
    axes = result.plot(figure.subplots(2, 2))
    assert [text.get_text() for text in figure.legends[0].get_texts()] == list(table.index)
    assert axes[1][1].get_lines()[0].get_xdata()[-1] == own.n_iter
    result.save(tmp_path)
    assert (tmp_path / "gaps.pdf").read_bytes().startswith(b"%PDF")
    assert b"/Type3" not in (tmp_path / "gaps.pdf").read_bytes()
    assert axes[1][0].xaxis.get_minor_ticks()[0].label1.get_rotation() == 45


def test_only_the_solvers_own_time_counts(monkeypatch):
    clock = [0.0]

    def ticking(problem):
        for A in approaching(problem):
            clock[0] += 1
            yield A

    def slow(*arguments, judge=_race.nearest_feasible):
        clock[0] += 100
        return judge(*arguments)

    monkeypatch.setattr(_race, "time", type("Clock", (), {"perf_counter": lambda: clock[0]}))
    monkeypatch.setattr(_race, "nearest_feasible", slow)
    own = comparisons.race(PROBLEM, {"mine": ticking}, against=[], time_limit=5).solutions["mine"]
    assert (own.status, own.n_iter, own.seconds) == ("time_limit", 5, 5)


def test_own_duals_prove_the_gap_and_an_infeasible_point_gains_nothing():
    solvers = {
        "weak duals": lambda problem: [(BEST.matrix, [None] * len(BEST.duals))],
        "good duals": lambda problem: [(BEST.matrix, BEST.duals)],
        "indefinite": lambda problem: [BEST.matrix - np.eye(3)],
        "short": lambda problem: itertools.islice(approaching(problem), 43),
    }
    found = comparisons.race(PROBLEM, solvers, against=["newton"]).solutions
    assert [found[name].status for name in solvers] == ["max_iter", "optimal", *["max_iter"] * 2]
    assert found["indefinite"].objective > BEST.objective
    assert found["short"].n_iter == 43


def test_further_unknowns_and_constraints_are_raced():
    b, far = t.scalar("b", 1, 5), t.distance(t.other_class(Y))
    costs = [t.hinge(b - far), t.frobenius(1.0)]
    problem = problems.compose(PROBLEM.X, costs, constraints=[far.mean() <= 2])
    best = fast.solve(problem, tol=1e-9)
    solvers = {
        "plain": lambda problem: [(best.matrix, best.values)],
        "with duals": lambda problem: [(best.matrix, best.values, best.duals)],
    }
    assert set(comparisons.race(problem, solvers, against=[]).table()["status"]) == {"optimal"}


@pytest.mark.parametrize(
    ("solvers", "error", "message"),
    [
        ({"mine": lambda problem: np.eye(3)}, TypeError, "mine must yield"),
        ({"mine": lambda problem: []}, ValueError, "no point"),
        ({"mine": lambda problem: [np.eye(2)]}, ValueError, "mine, at iteration 1"),
        ({"newton": approaching}, ValueError, "name of another solver"),
    ],
)
def test_a_mistake_is_named(solvers, error, message):
    with pytest.raises(error, match=message):
        comparisons.race(PROBLEM, solvers, against=["newton"])
