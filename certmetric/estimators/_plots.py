"""The estimators' plots. Users' text is never read as mathtext."""

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from certmetric._numerics import EPS, Array, checks
from certmetric.estimators._labels import Labels
from certmetric.problems import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = "os^Dv"
_N_COLOURS = 10
_LEGEND_ROWS = 15


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def convergence(solution: Solution, ax: "Axes | None") -> "Axes":
    """Draw the gap, the step gap if there is one, and the tolerance."""
    from matplotlib.ticker import MaxNLocator

    ax = _axes(ax)
    iterations = [entry.iteration for entry in solution.history]
    curves = {"gap": [entry.gap for entry in solution.history]}
    if solution.step_gap is not None:
        curves["gap of the convex step"] = [
            np.nan if entry.step_gap is None else entry.step_gap for entry in solution.history
        ]
    for label, gaps in curves.items():
        ax.semilogy(iterations, np.maximum(gaps, EPS), marker=".", label=label)
    if solution.tol > 0:
        ax.axhline(solution.tol, color="grey", linestyle="--", label="tolerance")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    title = f"{solution.problem.method} by {solution.solver}: {solution.status}"
    ax.set(xlabel="iteration", ylabel="proven relative gap", title=title)
    ax.legend()
    return ax


def embedding(points: Array, labels: Labels | None, ax: "Axes | None") -> "Axes":
    """Scatter the first two columns of `points`. Rows whose label is None are grey."""
    ax = _axes(ax)
    plane = np.column_stack([points, np.zeros(len(points))])[:, :2]
    ax.set(xlabel="component 1", ylabel="component 2" if points.shape[1] > 1 else "")
    ax.set_aspect("equal", adjustable="datalim")
    if labels is None:
        ax.scatter(plane[:, 0], plane[:, 1], s=14)
        return ax
    codes, classes = pd.factorize(labels, sort=True)
    handles, names = [], [str(name) for name in classes]
    markers = cycle(np.repeat(list(_MARKERS), _N_COLOURS))
    for code, marker in zip(range(len(classes)), markers, strict=False):
        x, y = plane[codes == code].T
        handles.append(ax.scatter(x, y, s=14, color=f"C{code}", marker=marker))
    if np.any(codes < 0):
        x, y = plane[codes < 0].T
        handles.append(ax.scatter(x, y, s=8, color="lightgrey", zorder=0))
        names.append("unlabelled")
    # With more classes than styles, a legend could not tell them apart.
    if len(classes) <= len(_MARKERS) * _N_COLOURS:
        columns = 1 + (len(names) - 1) // _LEGEND_ROWS
        legend = ax.legend(
            handles, ["class"] * len(names), ncols=columns, loc="upper left", bbox_to_anchor=(1, 1)
        )
        # Set afterwards, because some versions drop an entry that starts with an underscore.
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=name, parse_math=False)
    return ax


def feature_weights(
    weights: Array, names: list[str], unit: str, max_features: int, ax: "Axes | None"
) -> "Axes":
    """Draw the largest weights as bars, the largest on top."""
    order = np.argsort(-weights, kind="stable")[: checks.count("max_features", max_features)][::-1]
    ax = _axes(ax)
    ax.barh(np.arange(len(order)), weights[order])
    ax.set_yticks(np.arange(len(order)), [names[i] for i in order], parse_math=False)
    ax.set_xlabel(unit)
    if len(order) < len(weights):
        ax.set_title(f"the {len(order)} heaviest of {len(weights):,} features")
    return ax
