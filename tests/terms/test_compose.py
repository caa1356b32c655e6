"""Compositions: what they mean, where they are solved, how they are stored and refused."""

from itertools import combinations

import numpy as np
import pytest

from certmetric import certify, fast, problems, reference
from certmetric import terms as t
from certmetric._formats.check import check_proof
from certmetric._formats.problem_file import read_problem, write_problem
from certmetric._formats.proof import read_proof
from certmetric._model import Ledger, SweptSum
from certmetric._operators import Multipliers
from certmetric._verification.cases import near_unit_scale
from certmetric.problems import compose


def blobs(n, d, seed=0, classes=3):
    rng, y = np.random.default_rng(seed), np.arange(n) % classes
    return near_unit_scale(rng.normal(size=(n, d)) + rng.normal(size=(classes, d))[y]), y


X, Y = blobs(12, 3)
NEAR, FAR = t.distance(t.same_class(Y)), t.distance(t.other_class(Y))


def example(X, y, near_loss=t.squared_hinge, regularisers=None):
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    losses = [near_loss(near - 0.5), t.logistic(1.5 - far, weight=2.0)]
    return compose(X, losses + (regularisers or [t.frobenius(0.1), t.trace(0.01)]))


def test_the_objective_is_the_sum_of_its_terms():
    root = np.random.default_rng(1).normal(size=(3, 3))
    A, total = root @ root.T, 0.0
    for i, j in combinations(range(len(X)), 2):
        d = (X[i] - X[j]) @ A @ (X[i] - X[j])
        total += max(d - 0.5, 0) ** 2 if Y[i] == Y[j] else 2 * np.log1p(np.exp(1.5 - d))
    expected = total + 0.1 * np.sum(A**2) + 0.01 * np.trace(A)
    assert example(X, Y).objective(A) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("same", [True, False])
def test_a_rule_lists_its_pairs_in_the_order_of_combinations(same):
    y = np.random.default_rng(0).choice(list("abc"), size=9)
    expected = [[i, j] for i, j in combinations(range(9), 2) if (y[i] == y[j]) == same]
    assert (t.same_class if same else t.other_class)(y).listed().tolist() == expected


def test_arrays_and_numbers_combine_with_distances_on_either_side():
    pairs, shifts = np.array([[0, 1], [2, 5]]), np.array([1.0, 2.0])
    z = shifts - (np.float64(3) * t.distance(pairs) - t.distance(pairs[::-1]) / 2) * shifts
    d = np.sum((X[pairs[:, 0]] - X[pairs[:, 1]]) ** 2, axis=1)
    expected = np.sum((shifts - (3 * d - d[::-1] / 2) * shifts) ** 2 * [0, 4])
    assert compose(X, [t.squared(z, [0, 4])]).objective(np.eye(3)) == pytest.approx(expected)


@pytest.mark.parametrize("n", [12, 700], ids=["listed", "swept"])
@pytest.mark.parametrize("method", ["rlmm", "rdml", "cdml"])
def test_a_papers_objective_composed_by_hand_takes_the_same_steps(method, n):
    rows, y = blobs(n, 3)
    named, terms, domain = {
        "rlmm": (problems.rlmm(rows, y), [t.frobenius(1.0)], t.psd()),
        "rdml": (problems.rdml(rows, y, max_trace=2.0), [t.frobenius(0.5)], t.psd(2.0)),
        "cdml": (problems.cdml(rows, y, bases=X[:5]), [t.l1(1e-3)], t.bases(X[:5], "free")),
    }[method]
    if len(triplets := named.triplets):
        terms.append(t.hinge(1 + t.distance(triplets[:, :2]) - t.distance(triplets[:, ::2])))
    weight = named.hinges.families[0].weight
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    terms += [t.hinge(1.5 - far, weight), t.hinge(near - 0.5, weight)]
    ours, theirs = (fast.solve(p) for p in (compose(rows, terms, domain=domain), named))
    assert ours.status == "optimal"
    assert [step[2:] for step in ours.history] == [step[2:] for step in theirs.history]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("weights", [(2.0, 2.0), (2.0, 0.5), (1.0, 0.0), (0.0, 1.0)])
@pytest.mark.parametrize("copies", [1, 30])
def test_hinges_of_a_rule_are_swept_as_they_are_listed(sign, weights, copies, tmp_path):
    rows, y = (np.repeat(part, copies, axis=0) for part in blobs(750 // copies, 3))
    y[::50] = -1

    def posed(form):
        near, far = (t.distance(form(rule(y))) for rule in (t.same_class, t.other_class))
        hinges = [t.hinge(sign * (near - 0.3), weights[0]), t.hinge(sign * (2 - far), weights[1])]
        return compose(rows, [*hinges, t.frobenius(100.0, np.eye(3))])

    swept, listed = posed(lambda rule: rule), posed(lambda rule: rule.listed())
    assert (swept.sums, swept.hinges.size) == ((swept.hinges,), listed.hinges.size)
    assert swept.natural_size == pytest.approx(listed.natural_size)
    found = fast.solve(swept)
    assert found.status == "optimal"
    assert "listed" not in vars(swept.hinges) or swept.hinges.size < 100_000
    assert listed.value(found.point) == pytest.approx(found.objective, rel=1e-8)
    assert fast.solve(listed).objective == pytest.approx(found.objective, rel=2e-6)
    found.save(tmp_path / "proof")
    finding = check_proof(read_proof(tmp_path / "proof"))
    assert (finding.faults, finding.gap) == ([], pytest.approx(found.gap, abs=1e-9))


@pytest.mark.parametrize(
    ("regularisers", "domain", "in_span"),
    [
        ([t.l1(0.3)], t.psd(), False),
        ([t.frobenius(0.3)], t.diagonal(), False),
        ([t.frobenius(0.3, 0.1 * np.eye(9))], t.psd(), False),
        ([t.logdet(0.3, 0.1 * np.eye(9))], t.psd(), False),
        ([t.trace(0.3)], t.bases(np.eye(9)), False),
        ([t.trace(0.3), t.frobenius(0.1)], t.psd(), True),
    ],
)
def test_wide_rows_are_reduced_to_their_span_only_where_that_is_true(regularisers, domain, in_span):
    rows, y = blobs(5, 9, classes=2)
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    problem = compose(rows, [t.hinge(near - 0.5), t.hinge(1.5 - far), *regularisers], domain=domain)
    assert (problem.rows.dim == 5) == in_span
    found, optimum = fast.solve(problem), reference.formulate(problem)[0].solve(solver="CLARABEL")
    assert found.status == "optimal"
    assert found.objective == pytest.approx(optimum, rel=1e-5)


@pytest.mark.parametrize("loss", [t.hinge, t.squared_hinge, t.logistic])
@pytest.mark.parametrize("domain", [t.psd(), t.diagonal()], ids=["psd", "diagonal"])
def test_losses_alone_close_the_gap_also_beside_a_constant_column(loss, domain):
    rows, y = blobs(30, 3, seed=2)
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    problem = compose(np.c_[rows, np.ones(30)], [loss(near - 0.5), loss(1.5 - far)], domain=domain)
    assert fast.solve(problem).status == "optimal"


def test_restoring_proves_far_more_than_scaling():
    problem = problems.cdml(*blobs(120, 4), bases=20)
    best = fast.solve(problem, tol=1e-9)
    noise = (
        0.2
        * problem.hinges.listed.weight
        * np.random.default_rng(0).normal(size=problem.hinges.size)
    )
    near_kink = np.abs(problem.hinges.listed.residuals(problem.rows, best.point)) < 0.05
    gaps = []
    for restores in (False, True):
        ledger = Ledger(problem, tol=0.0, restores=restores)
        ledger.offer(best.point, Multipliers((best.multipliers.of(0) + noise * near_kink,)))
        gaps.append(ledger.gap)
    assert 0 < gaps[1] < gaps[0] / 30


class TestSweptSums:
    rows, y = blobs(600, 3, classes=2)

    def test_a_sweep_agrees_with_the_list(self):
        problem = example(self.rows, self.y)
        near, far = (t.distance(rule(self.y).listed()) for rule in (t.same_class, t.other_class))
        terms = [t.squared_hinge(near - 0.5), t.logistic(1.5 - far, 2.0), *problem.regularisers]
        listed, found = compose(self.rows, terms), fast.solve(problem)
        assert all(isinstance(part, SweptSum) for part in problem.sums)
        assert found.status == "optimal"
        assert listed.value(found.point) == pytest.approx(found.objective, rel=1e-11)
        assert listed.lower_bound(found.multipliers) == pytest.approx(found.lower_bound, rel=1e-9)

    @pytest.mark.parametrize("solver", ["newton", "admm"])
    @pytest.mark.parametrize("regulariser", [t.frobenius(0.1), t.l1(30.0)], ids=["square", "l1"])
    def test_a_loss_with_kinks_is_smoothed_and_its_proof_is_stored(
        self, solver, regulariser, tmp_path
    ):
        found = fast.solve(example(self.rows, self.y, t.hinge, [regulariser]), solver, tol=1e-4)
        assert found.status == "optimal"
        found.save(tmp_path / "proof")
        finding = check_proof(read_proof(tmp_path / "proof"))
        assert finding.faults == []
        assert finding.gap == pytest.approx(found.gap, rel=1e-3)


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
@pytest.mark.parametrize("domain", [t.psd(3.0), t.diagonal(), t.bases(X[:5], "psd", None)])
def test_a_problem_file_holds_every_part(domain, suffix, tmp_path):
    quadruplet = t.distance([[0, 1]]) - 2 * t.distance([[2, 3]])
    losses = [t.hinge(NEAR - 0.5), t.hinge(quadruplet), t.slack_divergence(-FAR, -np.ones(48))]
    pieces = [t.l1(0.1), t.logdet(0.2, 2 * np.eye(3)), t.frobenius(0.1), t.inner(np.eye(3))]
    found = fast.solve(compose(X, losses + pieces, domain=domain))
    write_problem(tmp_path / f"problem{suffix}", found)
    again = read_problem(tmp_path / f"problem{suffix}")
    assert again.value(found.point) == pytest.approx(found.objective, rel=1e-12)
    assert again.lower_bound(found.multipliers) == pytest.approx(found.lower_bound, rel=1e-12)


def test_certify_sees_a_matrix_outside_the_domain():
    problem = compose(X, [t.squared(NEAR - 1), t.frobenius(0.1)], domain=t.diagonal())
    best = fast.solve(problem).matrix
    assert certify(problem, best).status == "optimal"
    assert certify(problem, best + 0.1).status == "infeasible"


@pytest.mark.parametrize("solver", ["newton", "admm", "subgradient"])
@pytest.mark.parametrize("regulariser", [t.trace(0.1), t.logdet(0.1)], ids=["trace", "logdet"])
def test_an_unbounded_problem_names_the_term(solver, regulariser):
    with pytest.raises(ValueError, match=r"unbounded: linear\(\)"):
        fast.solve(compose(X, [t.hinge(NEAR - 0.5), t.linear(-FAR), regulariser]), solver)


def test_the_reference_names_an_unbounded_term_too():
    with pytest.raises(ValueError, match=r"unbounded: linear\(\)"):
        reference.solve(compose(X, [t.linear(-FAR), t.trace(0.1)]))


def test_an_infeasible_problem_names_the_term():
    problem = compose(X, [t.slack_divergence(-t.distance([[1, 1]]), -1.0), t.trace(1.0)])
    with pytest.raises(ValueError, match=r"infeasible: slack_divergence\(\)"):
        fast.solve(problem, max_iter=3)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: t.hinge(NEAR, weight=-1), r"hinge\(\) has the weight -1.*not be convex"),
        (lambda: -t.logistic(NEAR), r"minus logistic\(\) is not convex"),
        (lambda: NEAR * NEAR, "not convex"),
        (lambda: t.hinge(NEAR - FAR), "distances of 18 and of 48 pairs"),
        (lambda: t.squared(NEAR, np.ones(5)), r"squared\(\)'s weight has 5 entries.* 18"),
        (lambda: t.trace(-1), r"trace\(\)'s weight"),
        (lambda: t.logdet(1, -np.eye(3)), "positive definite"),
        (lambda: t.frobenius(1, np.triu(np.ones((3, 3)))), "symmetric"),
        (
            lambda: compose(X, [t.trace(1), t.hinge(t.distance([[0, 12]]))]),
            r"terms\[1\], hinge.*12",
        ),
        (lambda: compose(X[:9], [t.hinge(NEAR)]), "12 labels, but X has 9"),
        (
            lambda: compose(X, [t.frobenius(1, np.eye(2))]),
            r"frobenius\(\), has a matrix of order 2",
        ),
        (lambda: compose(X, [t.logdet(1)], domain=t.bases(X[:2])), "span only 2 of 3.*infeasible"),
        (lambda: compose(X, [t.trace(1)], domain=t.bases(np.eye(2))), "bases has 2 columns"),
        (lambda: compose(X, [t.trace(0), t.hinge(NEAR, 0)]), "nothing to minimise"),
        (lambda: compose(X, [NEAR]), "needs a loss around it"),
        (lambda: compose(X, [t.trace(1), t.psd()]), "belongs in domain="),
        (lambda: t.hinge(np.ones(3)), "takes distance"),
        (lambda: t.hinge(t.same_class([0, 0, 1])), "takes distance.*not a bare rule"),
        (lambda: t.slack_divergence(t.same_class([0, 0, 1]), 1.0), "not a bare rule"),
    ],
)
def test_a_bad_composition_is_refused_in_words(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


def test_a_time_limit_lifts_the_default_limit_on_iterations(monkeypatch):
    from certmetric.fast._table import ALGORITHMS

    short = ALGORITHMS["admm"][-1]._replace(max_iter=2)
    monkeypatch.setitem(ALGORITHMS, "admm", (short,))
    assert fast.solve(example(X, Y), "admm").status == "max_iter"
    assert fast.solve(example(X, Y), "admm", time_limit=600).status == "optimal"


def test_admm_needs_no_factorisation_for_many_unknowns(monkeypatch):
    for module in ("admm", "space"):
        monkeypatch.setattr(f"certmetric.fast._general.{module}.MOST_FACTORED", 0)
    problem = example(X, Y, regularisers=[t.l1(0.1), t.logdet(0.1)])
    assert fast.solve(problem, "admm").status == "optimal"
