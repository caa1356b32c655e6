"""Draws the first page's picture: python docs/draw_picture.py"""

from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA

from certmetric import RLMM, fast

STYLES = [("#0072b2", "o"), ("#e69f00", "s"), ("#009e73", "^")]


def draw():
    X, y = load_wine(return_X_y=True)
    model = RLMM().fit(X, y)
    figure = Figure(figsize=(9, 2.9), layout="constrained")
    before, after, proof = figure.subplots(1, 3, width_ratios=[1, 1, 1.25])
    scatter(before, model.problem_.X, y, "Euclidean distance")
    scatter(after, model.transform(X), y, "Learned distance")
    band(proof, model.solution_)
    return figure


def scatter(ax, rows, y, title):
    points = PCA(2).fit_transform(rows)
    for label, (colour, marker) in enumerate(STYLES):
        ax.plot(*points[y == label].T, marker, color=colour, markersize=3.5, markeredgewidth=0)
    ax.set(xticks=[], yticks=[])
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_title(title, fontsize=11)


def band(ax, solution):
    # The default solver closes the gap in too few steps to show it closing.
    steps = [4, 8, 12, 16, 24, 32, 48, 64, 128, 256]
    stops = [fast.solve(solution.problem, "subgradient", max_iter=count) for count in steps]
    upper, lower = np.transpose([(stop.objective, stop.lower_bound) for stop in stops])
    ax.fill_between(steps, lower, upper, color="#e3e6f5")
    ax.plot(steps, upper, color="#d55e00", label="objective")
    ax.plot(steps, lower, "--", color="#3f51b5", label="lower bound")
    ax.set(xlabel="iterations", xscale="log", ylim=(0, 2 * solution.objective))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    ax.set_title("The proof, wherever it stops", fontsize=11)


def main(path):
    # Without a fixed salt and date, every run would write another file.
    with mpl.rc_context({"svg.hashsalt": "certmetric"}):
        draw().savefig(path, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(Path(__file__).with_name("picture.svg"))
