import json

import pytest

from certmetric import LMNN
from certmetric.comparisons import Method, compare, load_dataset
from certmetric.comparisons._engine import tuning
from certmetric.comparisons._engine.search import Search, at_edge
from certmetric.comparisons._methods import METHODS

GRID = {"a": tuple(range(10, 19)), "b": tuple(range(20, 29))}
MIDDLE = {"a": 4, "b": 4}


def searched(score, how="staged"):
    search = Search(GRID, MIDDLE, score)
    getattr(search, how)()
    return search


@pytest.mark.parametrize("peak", [(10, 20), (11, 27), (18, 23), (14, 24), (17, 28)])
def test_stages_find_a_single_peak_with_few_fits(peak):
    search = searched(lambda p: -abs(p["a"] - peak[0]) - abs(p["b"] - peak[1]))
    assert tuple(search.params(search.best).values()) == peak
    assert len(search.scores) < 20


def test_stages_reach_both_ends_of_every_range():
    search = searched(lambda p: 0.0)
    for axis in range(2):
        assert {0, 8} <= {position[axis] for position in search.scores}


def test_the_full_product_finds_a_needle():
    search = searched(lambda p: float(p == {"a": 11, "b": 27}), "full")
    assert (search.params(search.best), len(search.scores)) == ({"a": 11, "b": 27}, 81)


@pytest.mark.parametrize("how", ["staged", "full"])
def test_of_equal_scores_the_nearest_to_the_start_wins(how):
    search = searched(lambda p: float(p["a"] >= 15), how)
    assert search.params(search.best) == {"a": 15, "b": 24}


def test_a_candidate_that_raises_is_passed_over():
    search = searched(lambda p: 1 / (p["a"] - 14))
    assert search.params(search.best)["a"] == 15
    assert all(isinstance(error, ZeroDivisionError) for error in search.errors.values())
    assert search.errors


def test_only_an_end_with_something_beyond_it_is_an_edge():
    grid = {"reg": (0.1, 1.0, 10.0), "k": (1, 3), "w": (0.0, 1.0), "flag": (False, True)}
    assert at_edge(grid, {"reg": 0.1, "k": 1, "w": 0.0, "flag": True}) == ["reg"]
    assert at_edge(grid, {"reg": 1.0, "k": 3, "w": 1.0, "flag": False}) == ["k", "w"]


@pytest.mark.parametrize("name", ["rlmm", "srlmm", "cdml", "scdml", "itml"])
def test_the_papers_weights_span_their_range(name):
    for parameter, values in METHODS[name].grid.items():
        if parameter in ("reg", "triplet_weight", "unlabeled_weight", "slack_weight"):
            assert (values[0], values[-1], len(values)) == (1e-4, 1e4, 9)


def test_tuning_its_dimension_keeps_lmnn_from_overfitting_wine():
    X, y = load_dataset("wine")
    methods = ["lmnn", Method("all dimensions", LMNN(scale=None))]
    tuned, plain = compare(X, y, methods=methods, splits=1).runs.itertuples()
    assert json.loads(tuned.params)["n_components"] < 13
    assert tuned.status == "optimal"
    assert tuned.validation_score > plain.validation_score + 0.05


@pytest.mark.parametrize(("margin", "is_finished"), [(1.0, True), (-1.0, False)])
def test_after_its_trial_only_a_promising_candidate_goes_on(iris, monkeypatch, margin, is_finished):
    statuses, fit = {}, tuning.fit

    def recording(recipe, model, known, pool):
        fit(recipe, model, known, pool)
        if model.warm_start and recipe.name == "srlmm":
            statuses[model.unlabeled_weight] = model.status_

    monkeypatch.setattr(tuning, "fit", recording)
    for name, value in {"TRIAL_ABOVE_ROWS": 0, "TRIAL_STEPS": 1, "TRIAL_MARGIN": margin}.items():
        monkeypatch.setattr(tuning, name, value)
    run = compare(iris[0][::3], iris[1][::3], methods="srlmm", splits=1).runs.iloc[0]
    assert ("max_iter" not in statuses.values()) == is_finished
    assert {1e-4, 1e4} <= statuses.keys()
    assert run.status in ("stationary", "optimal")
