"""Whatever a release stored opens with the same answers, and whatever it offered is still there."""

import json
import pickle
import shutil
import warnings
from pathlib import Path

import frozen_cases
import numpy as np
import pandas as pd
import pytest
from public_surface import breaks, surface
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning

import certmetric
from certmetric import fast
from certmetric.comparisons import compare

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/answers.json"))
ANSWERS = {
    release / name: answers
    for release in RELEASES
    for name, answers in json.loads((release / "answers.json").read_text()).items()
}
WITHDRAWN = ["$ certmetric bench --released"]
# These flags stay, but their default now depends on the data or the model.
NEW_DEFAULTS = [
    "$ certmetric fit --method",
    "$ certmetric predict --k",
    "$ certmetric compare --methods",
]
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def every(kind):
    paths = [path for path in ANSWERS if path.parent.name == kind]
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parents[1].name}-{p.name}")


def assert_holds(found, expected, where="", tol=1e-12):
    """Compare to within `tol`. What is found may have more keys."""
    if isinstance(expected, dict):
        if expected.get("coef") is not None and "factor" in expected:
            found, expected = map(with_factor_squared, (found, expected))
        for key, value in expected.items():
            assert_holds(found[key], value, f"{where}/{key}", tol)
    elif np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=tol, atol=tol, err_msg=where, strict=True)
    else:
        assert found == expected, where


def with_factor_squared(solution):
    """On bases L is computed, and a small eigenvalue's root magnifies each CPU's own rounding."""
    L = np.array(solution["factor"])
    return solution | {"factor": L.T @ L, "rank": len(L)}


def unpickled(path):
    with warnings.catch_warnings():
        # scikit-learn warns of any estimator that was pickled beside another of its releases.
        warnings.simplefilter("ignore", InconsistentVersionWarning)
        return pickle.loads(path.read_bytes())


@every("models")
def test_a_model_gives_its_answers(path):
    assert_holds(frozen_cases.model_answers(certmetric.load(path)), ANSWERS[path])


@every("pickles")
def test_a_pickled_estimator_gives_its_answers(path, tmp_path):
    model = unpickled(path)
    assert_holds(frozen_cases.pickle_answers(model), ANSWERS[path])
    assert_holds(frozen_cases.pickle_answers(pickle.loads(pickle.dumps(model))), ANSWERS[path])
    assert repr(clone(model)) == repr(model)
    if path.stem in ("subclass", "custom-parts"):
        return
    model.set_params(**{"cv": 2} if "cv" in model.get_params() else {}).save(tmp_path / "model")
    loaded = frozen_cases.model_answers(certmetric.load(tmp_path / "model"))
    assert_holds(loaded["transform"], ANSWERS[path]["transform"])


@every("pickles")
def test_a_pickled_solution_can_be_proved_and_solved_again(path, tmp_path):
    model = unpickled(path)
    solution = model.solution_
    assert solution.history[-1].objective == solution.objective
    assert model.problem_ is solution.problem
    assert solution.problem.objective(
        solution.matrix if solution.coef is None else solution.coef
    ) == pytest.approx(solution.objective, rel=1e-8, abs=1e-8)
    if path.stem == "custom-own":
        with pytest.raises(ValueError, match="Huber"):
            solution.save(tmp_path / "proof")
    else:
        solution.save(tmp_path / "proof")
        interval = {"lower_bound": solution.lower_bound, "objective": solution.objective}
        assert_holds(frozen_cases.proof_answers(tmp_path / "proof"), interval, tol=1e-8)
    again = fast.solve(model.problem_, tol=solution.tol, warm_start=solution)
    assert again.converged
    if solution.status != "rank_limit":
        assert (solution.gap if solution.step_gap is None else solution.step_gap) <= solution.tol
        assert again.objective == pytest.approx(solution.objective, rel=2 * solution.tol)


@every("pickles")
def test_a_migrated_solution_is_the_proof_that_its_release_wrote(path):
    proof = path.parents[1] / "proofs" / f"{path.stem}.npz"
    arrays = unpickled(path).__getstate__()["_proof"]["arrays"]
    if path.stem == "custom-own":
        assert (arrays["loss0"].width, arrays["regulariser0"].name) == (0.3, "HalfSquare")
        return
    with np.load(proof) as written:
        assert set(arrays) == set(written)
        for name in set(written) - {"version"}:
            np.testing.assert_array_equal(arrays[name], written[name], err_msg=name)


def test_a_pickle_may_hold_several_estimators_and_a_solution():
    held = unpickled(Path(__file__).parent / "0.2.0" / "nested.pickle")
    assert repr(held["unfitted"]) == "LMNN(n_neighbors=2)"
    assert not hasattr(held["unfitted"], "solution_")
    assert held["solution"].problem is held["fitted"].problem_
    assert held["solution"].gap == held["fitted"].gap_


@every_release
def test_a_pickled_metric_gives_its_distance(release):
    path = release / "metric.pickle"
    assert_holds(unpickled(path)([0, 1, 2], [1, 0, 0]), ANSWERS[path])


@every("proofs")
def test_a_proof_gives_its_interval(path):
    # The allowances for rounding may change, but stay far below the gaps that were proven.
    assert_holds(frozen_cases.proof_answers(path), ANSWERS[path], tol=1e-8)


@every("problems")
def test_an_exported_problem_has_its_optimum(path):
    found, expected = frozen_cases.problem_answers(path), dict(ANSWERS[path])
    # The bound comes from a fresh solve, to a gap of 1e-6.
    assert_holds(found["lower_bound"], expected.pop("lower_bound"), tol=2e-6)
    assert_holds(found, expected, tol=1e-8)


@every_release
def test_a_results_folder_is_taken_up_and_loses_no_run(release, tmp_path):
    folder = shutil.copytree(release / "results", tmp_path / "results")
    runs = {path: path.read_bytes() for path in (folder / "runs").iterdir()}
    settings = {"methods": ["euclidean", "rca"], "splits": 2, "train_fraction": 0.5}
    compare(np.load(release / "compared.npy"), np.arange(36) % 3, **settings, out=folder)
    assert {path: path.read_bytes() for path in runs} == runs
    before, after = (pd.read_csv(place / "runs.csv") for place in (release / "results", folder))
    assert set(before) <= set(after)
    kept = ["dataset", "method", "split", "status", "accuracy", "objective", "lower_bound"]
    pd.testing.assert_frame_equal(after[kept], before[kept], rtol=1e-8)
    before, after = (
        json.loads((place / "manifest.json").read_text()) for place in (release / "results", folder)
    )
    assert set(before) <= set(after)


@every_release
def test_names_signatures_and_flags_are_only_added_to(release):
    released = json.loads((release / "surface.json").read_text())
    released |= dict.fromkeys(NEW_DEFAULTS, "a value, by default None")
    assert breaks({k: v for k, v in released.items() if k not in WITHDRAWN}, surface()) == []


def test_whatever_was_withdrawn_is_gone_and_has_an_upgrade_step():
    changelog = (Path(__file__).parents[2] / "docs" / "changelog.md").read_text(encoding="utf-8")
    assert surface().keys().isdisjoint(WITHDRAWN)
    assert [name for name in WITHDRAWN if name.removeprefix("$ ") not in changelog] == []


@pytest.mark.parametrize(
    ("now", "is_break"),
    [
        ("(X, y=None, z=0, *, reg=1.0, more=2)", False),
        ("(X=None, y=None, reg=1.0)", False),
        ("(X, z=0, y=None, *, reg=1.0)", True),
        ("(X, *, y=None, reg=1.0)", True),
        ("(X, y, *, reg=1.0)", True),
        ("(X, y=None)", True),
        ("(X, y=None, *, reg=2.0)", True),
        ("(X, y=None, *, reg=1.0, more)", True),
        ("present", True),
        (None, True),
    ],
)
def test_a_break_is_told_from_an_addition(now, is_break):
    present = {} if now is None else {"f": now}
    assert bool(breaks({"f": "(X, y=None, *, reg=1.0)"}, present)) == is_break
