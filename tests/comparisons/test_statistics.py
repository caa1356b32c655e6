import numpy as np
import pytest
from scipy import stats

from certmetric.comparisons._engine.protocol import Case, Protocol
from certmetric.comparisons._reports.statistics import estimate, holm

VALUES = np.array([0.03, -0.01, 0.04, 0.02, 0.05])


def test_without_overlap_it_is_students_test():
    found, student = estimate([VALUES], 0.0), stats.ttest_1samp(VALUES, 0)
    assert found.p_value == pytest.approx(student.pvalue)
    assert found.mean + found.half_width == pytest.approx(student.confidence_interval().high)


def test_overlap_widens_the_error_as_nadeau_and_bengio_say():
    assert estimate([VALUES], 0.8).error == pytest.approx(VALUES.std(ddof=1) * (1 / 5 + 0.8) ** 0.5)


def test_independent_groups_narrow_it():
    one, four = estimate([VALUES], 0.8), estimate([VALUES] * 4, 0.8)
    assert (four.error, four.degrees_of_freedom) == (pytest.approx(one.error / 2), 16)


def test_one_split_or_a_steady_lead_of_one_row_in_two_splits_proves_nothing():
    assert estimate([VALUES[:1]], 0.8).p_value == 1
    assert estimate([np.zeros(5)], 0.8).p_value == 1
    assert estimate([np.full(2, 0.01)], 0.8, resolution=0.01).p_value > 0.05


def test_two_equal_methods_are_told_apart_one_time_in_twenty():
    """Each row favours one method by chance, in every split whose test rows it is among."""
    case = Case.of("data", np.zeros((200, 1)), np.arange(200) % 2, Protocol())
    tests = np.array([case.split(index).test for index in range(30)])
    luck = np.random.default_rng(0).choice([-1, 0, 1], size=(1000, 200))

    def false_alarms(test_share):
        return np.mean(
            [estimate([row[tests].mean(axis=1)], test_share).p_value < 0.05 for row in luck]
        )

    assert 0.02 < false_alarms(case.test_share) < 0.08
    assert false_alarms(0.0) > 0.5


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
