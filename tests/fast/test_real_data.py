"""The gaps that are promised on public data."""

import os
from pathlib import Path

import numpy as np
import pytest
from sklearn.preprocessing import scale

from certmetric import fast, problems
from certmetric.comparisons._bench.speed import training_rows
from certmetric.comparisons._datasets import load_dataset

GRID = 10.0 ** np.arange(-4, 5)


def require(name):
    folder = os.environ.get("CERTMETRIC_DATA")
    if name not in ("wine", "balance-scale") and not (
        folder and any(Path(folder).glob(f"{name}.*"))
    ):
        pytest.skip(f"{name} is not in the folder that CERTMETRIC_DATA names")
    return name


@pytest.mark.parametrize("name", ["wine", "balance-scale", "breast-cancer", "glass"])
def test_auto_closes_the_gap_on_the_papers_whole_grid(name):
    X, y = training_rows(require(name))
    for reg in GRID:
        for problem in (
            *(problems.rlmm(X, y, reg=reg, triplet_weight=gamma) for gamma in GRID),
            *(problems.cdml(X, y, reg=reg, cone=cone) for cone in ("free", "simplex", "psd")),
        ):
            assert 0 <= fast.solve(problem).gap <= 1e-6, problem


def test_auto_closes_the_gap_at_the_corners_of_the_isolet_grid():
    X, y = training_rows(require("isolet1"))
    for problem in (
        *(problems.rlmm(X, y, reg=r, triplet_weight=g) for r in GRID[::8] for g in GRID[::8]),
        *(problems.cdml(X, y, bases=300, cone=cone) for cone in ("free", "psd")),
    ):
        assert 0 <= fast.solve(problem).gap <= 1e-6, problem


# Segment's columns are collinear but for their rounding in the seventh digit.
@pytest.mark.parametrize(
    ("name", "at_most"), [("wine", 208.93), ("vehicle", 5610.0), ("segment", 7735.0)]
)
def test_lmnn_reaches_the_optimum(name, at_most):
    X, y = load_dataset(require(name))
    solution = fast.solve(problems.lmnn(scale(X), y))
    assert solution.status == "optimal"
    assert solution.objective <= at_most


def test_raw_columns_are_solved_as_they_are():
    solution = fast.solve(problems.rlmm(*load_dataset("wine")))
    assert solution.status == "optimal"
