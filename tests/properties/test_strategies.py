"""The strategies reach the awkward cases, and keep to the scaling that they are asked for."""

from random import Random

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings

from certmetric import problems
from certmetric._verification.cases import mean_squared_distance
from certmetric.testing import cases


def spreads(case):
    spread = (case.X - case.X[0]).std(axis=0)
    return spread[spread > 0]


def is_rotated(case):
    values = np.linalg.svd(case.X - case.X.mean(axis=0), compute_uv=False)
    balanced = len(spreads(case)) > 1 and spreads(case).max() < 100 * spreads(case).min()
    return len(case.X) > case.X.shape[1] + 1 and balanced and values[-1] < 1e-5 * values[0]


TRAITS = {
    "duplicates": ("unit", lambda case: 1 < len(np.unique(case.X, axis=0)) < len(case.X)),
    "constant column": ("unit", lambda case: 0 < len(spreads(case)) < case.X.shape[1]),
    "singleton class": ("unit", lambda case: len(case.X) > 4 and 1 in np.bincount(case.y)),
    "wide": ("unit", lambda case: case.X.shape[1] > len(case.X) > 2),
    "full size": ("unit", lambda case: len(case.X) == 10),
    "tiny": ("well", lambda case: 0 < mean_squared_distance(case.X) < 1e-11),
    "hard": ("well", lambda case: mean_squared_distance(case.X) ** 2 > 1e6 * case.params["reg"]),
    "huge": ("any", lambda case: mean_squared_distance(case.X) > 1e12),
    "mixed": ("any", lambda case: np.ptp(np.log10([*spreads(case), 1])) > 10),
    "rotated": ("any", is_rotated),
}


@pytest.mark.parametrize(("scaling", "has_trait"), TRAITS.values(), ids=TRAITS)
def test_the_strategies_reach(scaling, has_trait):
    effort = settings(max_examples=500, phases=[Phase.generate], database=None)
    assert has_trait(
        find(cases("rlmm", scaling=scaling), has_trait, settings=effort, random=Random(0))
    )


@given(cases("rlmm"))
def test_unit_cases_are_of_unit_scale(case):
    if len(spreads(case)):
        assert 0.499 <= mean_squared_distance(case.X) <= 2.001
        assert spreads(case).max() <= 100.001 * spreads(case).min()


@given(cases("rlmm", scaling="well"))
def test_well_scaled_cases_are_well_scaled(case):
    assert mean_squared_distance(case.X) ** 2 / case.params["reg"] <= 1.001e8


@given(cases("cdml", scaling="any"))
def test_a_case_prints_as_the_code_that_builds_it(case):
    rebuilt = eval(repr(case), {"problems": problems})
    np.testing.assert_array_equal(rebuilt.X, case.X)
    np.testing.assert_array_equal(rebuilt.bases, case.problem.bases)
    assert dict(rebuilt.params) == dict(case.problem.params)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "nca"}, "method must be one of"),
        ({"method": "rlmm", "scaling": "huge"}, "scaling must be one of"),
        ({"method": "rlmm", "cone": "psd"}, "rlmm has no parameter 'cone'"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        cases(**arguments)
