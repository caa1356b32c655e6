"""Means, intervals and paired tests that allow for the overlap between splits."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from certmetric._numerics import Array
from certmetric.comparisons._engine import Cell

LEVEL = 0.05


class Estimate(NamedTuple):
    """A mean with its standard error, which is NaN if there was only one split."""

    mean: float
    error: float
    degrees_of_freedom: int

    @property
    def half_width(self) -> float:
        """Half the length of the 95% interval."""
        return self.error * float(stdtrit(self.degrees_of_freedom, 1 - LEVEL / 2))

    @property
    def p_value(self) -> float:
        """The two-sided p-value for a true mean of 0, or 1 where there is nothing to go by."""
        if not self.error > 0:
            return 1.0
        return 2 * float(stdtr(self.degrees_of_freedom, -abs(self.mean) / self.error))


def estimate(groups: Sequence[Array], test_share: float, resolution: float = 0.0) -> Estimate:
    """Estimate the mean over independent groups, each of J overlapping splits of one data set.

    Nadeau and Bengio's correction takes s²(1/J + test_share) as the variance of a group's mean.
    Values that come in steps of `resolution` are given at least the variance of that rounding.
    """
    mean = float(np.mean([group.mean() for group in groups]))
    if min(map(len, groups)) < 2:
        return Estimate(mean, math.nan, 0)
    variance = sum(
        max(float(group.var(ddof=1)), resolution**2 / 12) * (1 / len(group) + test_share)
        for group in groups
    )
    return Estimate(
        mean, math.sqrt(variance) / len(groups), sum(len(group) - 1 for group in groups)
    )


def mean_score(cell: Cell, score: str = "accuracy") -> Estimate:
    """Estimate a cell's score."""
    return estimate([cell.scores(score)], cell.case.test_share)


def advantage(pairs: Sequence[tuple[Cell, Cell]], score: str = "accuracy") -> Estimate:
    """Estimate by how much the first of each pair leads, split by split. Each pair is a group."""
    case = pairs[0][0].case
    differences = [first.scores(score) - second.scores(score) for first, second in pairs]
    return estimate(differences, case.test_share, 1 / len(case.split(0).test))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for being one family of tests, by Holm's method."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1.0)
    return list(adjusted.tolist())
