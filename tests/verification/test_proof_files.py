import functools
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat

from certmetric import certify, fast, problems, reference, terms
from certmetric._catalog import CATALOG
from certmetric._formats.check import allowance, check_proof
from certmetric._formats.problem_file import read_problem, write_problem
from certmetric._formats.proof import read_proof
from certmetric._model.ledger import Ledger
from certmetric._operators.points import Multipliers, Slopes
from certmetric._parts import frobenius, inner, psd
from certmetric._verification.cases import random_cases
from certmetric.files import parse_mat, parse_npz
from certmetric.testing import cases

FEWER = settings.get_profile("slow")
STORED = Path(__file__).parents[1] / "frozen/0.1.0/proofs"
RNG = np.random.default_rng(0)
Y = np.arange(12) % 2
X = (RNG.normal(size=(12, 3)) + Y[:, None]) / 3
OWN_PAIRS = {
    "pairs": [[0, 1], [2, 2], [3, 5]],
    "pair_labels": [1, -1, -1],
    "pair_weights": [2, 1, 3],
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("proofs") / "proof.npz"


def has_exact_check(problem):
    is_cdml = problem.method.endswith("cdml")
    return problem.method.endswith(("rlmm", "rdml")) or (is_cdml and problem.cone != "psd")


def rewrite(path, **changes):
    with np.load(path) as stored:
        arrays = {**stored, **changes}
    np.savez(path, **{name: value for name, value in arrays.items() if value is not None})


def assert_round_trip(solution, path):
    solution.save(path)
    proof = read_proof(path)
    slack = allowance(solution.problem, solution.objective)
    finding = check_proof(proof)
    assert finding.faults == []
    assert float(finding.objective) == pytest.approx(solution.objective, abs=slack)
    assert float(finding.lower_bound) == pytest.approx(solution.lower_bound, abs=slack)
    if has_exact_check(solution.problem):
        exact = check_proof(proof, exact=True)
        assert exact.faults == []
        assert exact.lower_bound <= exact.objective
    return proof


@pytest.mark.parametrize("method", CATALOG)
@FEWER
@given(data=st.data(), max_iter=st.sampled_from([None, 1, 4]))
def test_every_solution_survives_saving(method, path, data, max_iter):
    problem = data.draw(cases(method, max_rows=10, scaling="well")).problem
    proof = assert_round_trip(fast.solve(problem, max_iter=max_iter), path)
    # Where every class has one row, MCML has no loss that would hold the labels.
    is_empty = method == "mcml" and not problem.sums
    assert (
        proof.is_implied
        or is_empty
        or CATALOG[method].takes_tables
        or method in ("scdml", "itml", "localrlmm", "mmc", "lsml", "sdml", "scml")
    )


def test_the_references_solution_survives_saving(problem, path):
    assert_round_trip(reference.solve(problem), path)


@pytest.mark.parametrize(
    "problem",
    [
        problems.rlmm(X, Y, **OWN_PAIRS, triplets=[[0, 0, 1], [1, 2, 1], [4, 5, 6]]),
        problems.cdml(X, **OWN_PAIRS),
        problems.srlmm(X, **OWN_PAIRS),
        problems.lmnn(X, triplets=[[0, 1, 2], [0, 1, 1], [3, 4, 0], [1, 0, 0]]),
        problems.lmnn(np.column_stack([X, Y]), Y, triplets=[[0, 2, 1], [0, 2, 4]]),
        problems.itml(X, Y, prior=np.eye(3) + 0.5, **OWN_PAIRS),
        problems.ssmetric(X, Y, **OWN_PAIRS),
        problems.compose(X, [frobenius(1, np.eye(3)), inner(np.ones((3, 3)))]),
    ],
    ids=lambda problem: problem.method,
)
def test_terms_that_labels_do_not_imply_are_kept_and_declared(problem, path, run):
    assert not assert_round_trip(fast.solve(problem), path).is_implied
    assert "taken as stored" in run("check", path)[1]


@pytest.mark.parametrize("width", [0.0, 0.1])
@pytest.mark.parametrize("build", [problems.rlmm, problems.cdml, problems.lmnn])
def test_multipliers_held_as_a_rule_survive_saving(build, width, path):
    problem = build(X, Y, **({"cone": "simplex"} if build is problems.cdml else {}))
    best, ledger = fast.solve(problem), Ledger(problem, tol=1e-6)
    codes = problem.hinges.families[0].all_codes()
    rule = Slopes(best.point, width, 1e-3, codes, best.multipliers.of(0)[: len(codes)])
    ledger.offer(best.point, Multipliers((rule,)))
    assert ledger.multipliers is not None
    assert_round_trip(ledger.solution("test", problems.Status.STALLED, n_iter=0), path)


def test_twenty_thousand_rows_give_a_small_file(path, run):
    y = np.arange(20_000) % 2
    problem = problems.rdml((RNG.normal(size=(20_000, 2)) + y[:, None]) / 2, y)
    ledger, point = (
        Ledger(problem, tol=1e-6),
        fast.solve(problems.rdml(problem.X[:60], y[:60])).point,
    )
    ledger.offer(point, Multipliers((Slopes(point),)))
    ledger.solution("test", problems.Status.STALLED, n_iter=0).save(path)
    assert path.stat().st_size < 1.2 * problem.X.nbytes
    assert run("check", path)[0] == 0
    code, _, err = run("check", path, "--exact")
    assert code == 2
    assert "199,990,000 hinges" in err


def test_the_exact_interval_holds_an_optimum_known_by_hand(path, run):
    # 3a² + [3/2 − a]₊ is least at a = 1/6, which no float is.
    fast.solve(problems.rlmm([[0.0], [1.0]], [0, 1], reg=3.0), tol=1e-13).save(path)
    report = run("check", path, "--exact", "--json")[1]
    lower, upper = Fraction(report["lower_bound"]), Fraction(report["objective"])
    assert lower < Fraction(17, 12) < upper < lower + Fraction(1, 10**12)


@functools.cache
def solved(method, number):
    *_, case = random_cases(method, number, seed=1)
    return fast.solve(case.problem)


@pytest.mark.parametrize("method", CATALOG)
@given(data=st.data(), exact=st.booleans())
def test_an_altered_file_fails_or_gives_a_true_interval(method, path, data, exact):
    solved(method, data.draw(st.integers(1, 3))).save(path)
    with np.load(path) as stored:
        numbers = {name: value for name, value in stored.items() if value.dtype.kind != "U"}
    name = data.draw(st.sampled_from([name for name, value in numbers.items() if value.size]))
    values = numbers[name].astype(float)
    place = data.draw(st.sampled_from([slice(None), 0, -1, values.size // 2]))
    factor, shift = data.draw(
        st.sampled_from(
            [(2, 0), (-1, 0), (0, 0), (1, 1), (1, -1), (1.001, 0), (1e9, 0), (np.nan, 0)]
        )
    )
    flat = values.reshape(-1)
    flat[place] = factor * flat[place] + shift
    rewrite(path, **{name: flat.reshape(values.shape)})
    try:
        proof = read_proof(path)
        finding = check_proof(proof, exact=exact and has_exact_check(proof.problem))
    except ValueError:
        return
    truth = fast.solve(proof.problem, max_iter=50)
    slack = allowance(proof.problem, truth.objective)
    assert finding.lower_bound <= truth.objective + slack
    assert finding.objective >= truth.lower_bound - slack
    if not finding.faults:
        assert proof.claims.lower_bound <= truth.objective + 2 * slack


@pytest.mark.parametrize("exact", [[], ["--exact"]])
@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"objective": 1.0}, "claims the objective"),
        ({"lower_bound": 1e3}, "claims the bound"),
        ({"status": "optimal"}, "claims to be optimal"),
        ({"status": "stationary"}, "claims to be stationary"),
        ({"X": 2 * X}, "claims the objective"),
    ],
)
def test_a_false_claim_fails(changes, fault, exact, path, run):
    fast.solve(problems.rlmm(X, Y), max_iter=2).save(path)
    assert run("check", path, *exact)[0] == 0
    rewrite(path, **changes)
    code, out, _ = run("check", path, *exact)
    assert code == 1
    assert fault in out


def test_terms_that_do_not_follow_from_the_parameters_are_noticed(path):
    fast.solve(problems.rlmm(X, Y)).save(path)
    assert read_proof(path).is_implied
    rewrite(path, n_neighbors=1, parameters="reg,triplet_weight,margin,n_neighbors")
    assert not read_proof(path).is_implied


CAPPED = problems.compose(X, [inner(-np.eye(3))], domain=psd(2.0))


@pytest.mark.parametrize(
    ("problem", "changes", "message"),
    [
        (CAPPED, {"status": "OPTIMAL"}, "status must be one of"),
        (
            CAPPED,
            {"domain_max_trace": None, "domain_maxtrace": 2.0},
            "no place for domain_maxtrace",
        ),
        (CAPPED, {"regulariser0_weight": 2.0}, "no place for regulariser0_weight"),
        (CAPPED, {"parameters": "reg", "reg": 1.0}, "custom has no parameter reg"),
        (problems.rlmm(X, Y), {"step_alpha": [1.0]}, "no place for step_alpha"),
        (problems.rca(X, Y), {"alpha": [1.0]}, "no place for alpha"),
        *((CAPPED, {"method": name}, "") for name in CATALOG),
        (problems.rlmm(X, Y), {"reg": 2.0}, "contradict its terms, at regulariser0_weight"),
        (problems.rlmm(X, Y), {"triplet_weight": 2.0}, "at triplet_weights"),
        (problems.rlmm(X, Y), {"labeled_pair_weight": 0.5}, "at labeled_pair_weight"),
        (problems.rlmm(X, Y), {"regulariser0_prior": np.eye(3)}, "at regulariser0_prior"),
        (problems.rlmm(X, Y), {"domain_max_trace": 1.0}, "at domain_max_trace"),
        (problems.rlmm(X, Y), {"domain_trace": 1.0}, "at domain_trace"),
        (problems.rdml(X, Y), {"loss_weight": 1.0}, "at labeled_pair_weight"),
        (problems.cdml(X, Y, bases=4), {"cone": "psd"}, "at domain_cone"),
        (problems.cdml(X, Y, bases=4), {"n_bases": 5}, "at n_bases"),
        (problems.lmnn(X, Y), {"push_weight": 0.25}, "at impostor_weight"),
        (problems.localrlmm(X, Y), {"reg": 1.0}, "at regulariser0_weight"),
        (problems.itml(X, Y), {"bounds": [1.0, 2.0]}, "at loss0_bound"),
        (problems.mmc(X, Y), {"ridge": 0.5}, "at regulariser0_weight"),
        (problems.mmc(X, Y), {"domain": "diagonal", "loss1": "logistic"}, "at loss1"),
        (problems.sdml(X, Y), {"loss_weight": 1e-3}, "at regulariser1_matrix"),
        (problems.lsml(X, Y), {"reg": 1.0}, "at regulariser0_weight"),
        (problems.mcml(X, Y), {"regulariser0": "logdet"}, "at regulariser0"),
    ],
    ids=lambda value: getattr(value, "method", None) or ",".join(value) * isinstance(value, dict),
)
def test_a_file_that_says_what_cannot_be_so_is_refused(problem, changes, message, path, run):
    fast.solve(problem, max_iter=2).save(path)
    assert run("check", path)[0] == 0
    rewrite(path, **changes)
    code, _, err = run("check", path)
    assert code == 2
    assert message in err


@pytest.mark.parametrize(
    "changes", [{"maxtrace": 1.0}, {"status": "best"}, {"triplet_weight": 3.0}]
)
def test_a_released_file_is_held_to_the_same_rules(changes, path, run):
    path.write_bytes((STORED / "rlmm.npz").read_bytes())
    rewrite(path, **changes)
    assert run("check", path)[0] == 2


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_an_export_holds_every_array_that_the_last_release_exported(problem, suffix, tmp_path):
    write_problem(new := tmp_path / f"problem{suffix}", fast.solve(problem, max_iter=1))
    assert read_problem(new).method == problem.method
    # No export of TableMetric's step was frozen.
    if not (old := STORED.parents[1] / f"0.2.0/problems/{problem.method}{suffix}").exists():
        return
    before, after = (
        (parse_mat if suffix == ".mat" else parse_npz)(file.read_bytes()) for file in (old, new)
    )
    drawn = str(before["parameters"].flat[0]).split(",") if before["parameters"].size else []
    assert {name for name in before if before[name].size} - set(drawn) <= set(after)


@pytest.mark.parametrize(("version", "stored"), [(3, [3, 4, 6]), (2, [2, 3, 5])])
def test_a_softmaxs_candidates_count_from_1_for_matlab_since_version_3(version, stored, tmp_path):
    loss = terms.softmax(pairs=[[0, 2], [1, 3]], candidates=[3, 5])
    problem = problems.compose(X, [loss, frobenius(1.0)])
    write_problem(path := tmp_path / "problem.mat", fast.solve(problem, max_iter=1))
    arrays = parse_mat(path.read_bytes())
    # A pair's second row is a candidate too.
    assert arrays["loss0_candidates"].ravel().tolist() == [3, 4, 6]
    savemat(path, arrays | {"version": version, "loss0_candidates": stored})
    assert read_problem(path).objective(np.eye(3)) == problem.objective(np.eye(3))


def test_an_export_whose_two_names_for_an_array_differ_is_refused(tmp_path):
    write_problem(path := tmp_path / "cdml.npz", fast.solve(problems.cdml(X, Y, bases=4)))
    rewrite(path, bases=np.ones((4, 3)))
    with pytest.raises(ValueError, match="bases contradicts domain_vectors"):
        read_problem(path)


@pytest.mark.filterwarnings("ignore:S-CDML has no pairs")
@pytest.mark.parametrize("method", CATALOG)
def test_every_method_shows_what_it_learns_from(method, path):
    given = {
        "pairs": {"pairs": [[0, 2], [1, 4], [3, 5]], "pair_labels": [1, -1, 1]},
        "triplets": {"triplets": [[0, 2, 1], [3, 5, 4]]},
        "quadruplets": {"quadruplets": [[0, 2, 1, 4], [3, 5, 4, 7]]},
    }
    for kind in given.keys() & CATALOG[method].supervision:
        problem = CATALOG[method].builder(X, **given[kind])
        fast.solve(problem, max_iter=1).save(path)
        # SSmetric's file holds only the matrix that its pairs give.
        for shown in [problem, read_proof(path).problem][: 1 + (method != "ssmetric")]:
            for name, values in given[kind].items():
                assert getattr(shown, name).tolist()[: len(values)] == values
        assert method == "mcml" or len(getattr(CATALOG[method].builder(X, Y), kind)) > 3


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": None}, "no certmetric proof file"),
        ({"format": "certmetric problem"}, "it is a certmetric problem file"),
        ({"version": 4}, "upgrade certmetric"),
        ({"method": "nca"}, "method must be one of"),
        ({"factor": None}, "lacks factor"),
        ({"factor": np.eye(2)}, "factor must have shape any × 3"),
        ({"X": np.array([object()])}, "never unpickled"),
        ({"triplets": np.full((12, 3), 12)}, "triplets holds 12"),
        ({"triplet_weights": -np.ones(12)}, "must not be negative"),
        ({"regulariser0_weight": -1.0}, "weight must be a"),
        ({"regulariser0_prior": np.triu(np.ones((3, 3)))}, "prior must be symmetric"),
    ],
)
def test_a_malformed_file_gets_a_clear_error(changes, message, path, run):
    fast.solve(problems.rlmm(X, Y)).save(path)
    rewrite(path, **changes)
    code, _, err = run("check", path)
    assert code == 2
    assert message in err


def test_a_truncated_or_foreign_file_gets_a_clear_error(path, run):
    fast.solve(problems.rlmm(X, Y)).save(path)
    whole = path.read_bytes()
    for content in [*(whole[:size] for size in range(0, len(whole), 397)), b"a,b\n1,2\n"]:
        path.write_bytes(content)
        code, _, err = run("check", path)
        assert code == 2
        assert any(cause in err for cause in ("cut short", "is empty", "no proof file"))


def test_exact_names_the_methods_that_it_covers(path, run):
    fast.solve(problems.lmnn(X, Y)).save(path)
    code, _, err = run("check", path, "--exact")
    assert code == 2
    assert "no exact check for lmnn" in err


@pytest.mark.parametrize("kind", ["further matrix", "further matrix on bases", "fixed trace"])
def test_exact_refuses_what_its_formulas_would_leave_out(path, run, kind):
    eye, hinge = np.eye(np.shape(X)[1]), terms.hinge(1.5 - terms.distance(terms.other_class(Y)))
    cost = terms.frobenius(1.0, prior=eye, metric=terms.metric("M", terms.psd(max_trace=0.1)))
    parts, domain = {
        "further matrix": ([terms.frobenius(1.0), cost], terms.psd()),
        "further matrix on bases": ([terms.l1(1.0), cost], terms.bases(eye)),
        "fixed trace": ([terms.frobenius(1.0)], terms.psd(trace=50.0)),
    }[kind]
    fast.solve(problems.compose(X, [hinge, *parts], domain=domain)).save(path)
    assert run("check", path)[0] == 0
    code, _, err = run("check", path, "--exact")
    assert code == 2
    assert "no exact check for further unknowns, a fixed trace" in err


def test_the_proof_of_an_infeasible_point_does_not_call_it_optimal(path, run):
    problem = problems.rlmm(X, Y)
    certify(problem, fast.solve(problem, tol=1e-9).matrix + np.eye(3, k=1) - np.eye(3, k=-1)).save(
        path
    )
    assert run("check", path, "--json")[1]["claimed_status"] == "infeasible"


def test_checking_loads_no_solver():
    script = (
        "import sys; from certmetric.cli import main; "
        f"assert main(['check', {str(STORED / 'rlmm.npz')!r}, '--exact']) == 0; "
        "assert not {'certmetric.fast', 'certmetric.reference', 'cvxpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
