"""The report's figures. Each is drawn on the figure given or a new one, or is None if empty."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.linalg import orthogonal_procrustes

from certmetric._atomic import atomic_writer
from certmetric._numerics import Array
from certmetric.comparisons._engine import Cell, score_named
from certmetric.comparisons._reports.html import Plot
from certmetric.comparisons._reports.markup import printable
from certmetric.comparisons._reports.ranking import Ranking
from certmetric.comparisons._reports.statistics import Estimate, mean_score

_STYLE = {
    # The browser sets the text, in any script, and a dollar sign stays a dollar sign.
    "svg.fonttype": "none",
    # Publishers refuse the default, Type 3.
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
}
_WIDTH = 9.0
_MARKERS = "osD^vP"
_SMALLEST_GAP = 1e-10
_LONGEST_NAME = 32
_MOST_CLASSES_IN_KEY = 30


@contextmanager
def styled() -> Iterator[None]:
    """The context in which figures are drawn."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently does not")
        yield


def embedded(figure: Figure, caption: str, pdf: Path, key: Sequence[tuple[str, str]] = ()) -> Plot:
    """Write a figure as PDF, and return it for the page, where `key` stands for its legend."""
    with atomic_writer(pdf) as stream:
        figure.savefig(stream, format="pdf", dpi=300, metadata={"CreationDate": None})
    if key:
        figure.legends.clear()
    else:
        # The layout is done, and costs as much as the drawing.
        figure.set_layout_engine(None)
    text = io.StringIO()
    figure.savefig(text, format="svg", dpi=160, metadata={"Date": None})
    return Plot(text.getvalue(), caption, key)


def _label(name: str) -> str:
    text = printable(name)
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def _panels(
    figure: Figure | None, count: int, columns: int, height: float, width: float = _WIDTH
) -> tuple[Figure, list[Axes]]:
    figure, rows = figure or Figure(), math.ceil(count / columns)
    figure.set(size_inches=(width, height * rows), layout_engine="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _bars(means: Sequence[Estimate], score: str = "accuracy") -> Array:
    """Return the intervals' reach down and up, × 100, shape (2, n), within the score's range."""
    middle, half = np.array([(mean.mean, mean.half_width) for mean in means]).T
    return np.asarray(100 * np.clip([middle - score_named(score).least, 1 - middle], 0, half))


def intervals(cells: Sequence[Cell], figure: Figure | None = None) -> Figure | None:
    """Draw each method's mean score with its 95% interval, over the single splits."""
    if not (cells := [cell for cell in cells if not cell.failures]):
        return None
    scores = cells[0].case.protocol.reported
    figure, panels = _panels(figure, len(scores), len(scores), 0.7 + 0.27 * len(cells))
    for axes, score in zip(panels, scores, strict=True):
        for row, cell in enumerate(cells):
            values, mean = 100 * cell.scores(score), mean_score(cell, score)
            axes.plot(values, np.full(len(values), row), "|", color="#9aa5b1", markersize=9)
            axes.errorbar(100 * mean.mean, row, xerr=_bars([mean], score), fmt="o", color="C0")
        names = [_label(cell.recipe.title) if axes is panels[0] else "" for cell in cells]
        axes.set_yticks(range(len(cells)), names)
        axes.set(xlabel=f"{score_named(score).title} × 100", ylim=(len(cells) - 0.5, -0.5))
        axes.set_xlim(right=min(axes.get_xlim()[1], 100.5))
        axes.grid(axis="x")
    return figure


def curves(lines: Mapping[str, Mapping[float, Cell]]) -> Figure:
    """Draw each method's accuracy, with 95% intervals, against the training fraction."""
    figure, (axes,) = _panels(None, 1, 1, 4.5)
    for number, (title, cells) in enumerate(lines.items()):
        means = [mean_score(cell) for cell in cells.values()]
        axes.errorbar(
            100 * np.array(list(cells)) + 0.25 * (number - len(lines) / 2),
            [100 * mean.mean for mean in means],
            yerr=_bars(means),
            marker=_MARKERS[number % len(_MARKERS)],
            markersize=4,
            elinewidth=0.6,
            label=title,
        )
        axes.set_xticks(100 * np.array(list(cells)))
    axes.set(xlabel="training rows, % of all", ylabel="accuracy, %")
    axes.grid(axis="y")
    figure.legend(loc="outside right upper")
    return figure


def convergence(cells: Sequence[Cell], figure: Figure | None = None) -> Figure | None:
    """Draw the proven gap against time, one panel per method and one line per solver."""
    # A closed form has no progress to show.
    cells = [c for c in cells if max(map(len, c.runs[0].traces.values()), default=0) > 1]
    if not cells:
        return None
    lines = {}
    solvers = list(dict.fromkeys(solver for cell in cells for solver in cell.runs[0].traces))
    columns = 2 if len(cells) == 4 else min(len(cells), 3)
    figure, panels = _panels(figure, len(cells), columns, 2.4, min(_WIDTH, 4.5 * columns))
    for axes, cell in zip(panels, cells, strict=True):
        run = cell.runs[0]
        for solver, trace in run.traces.items():
            seconds, gaps = np.maximum(np.reshape(trace, (-1, 2)), [1e-5, _SMALLEST_GAP]).T
            colour = f"C{solvers.index(solver)}"
            (lines[solver],) = axes.loglog(seconds, gaps, ".-", color=colour, ms=3, linewidth=1)
        axes.axhline(1e-6, color="#9aa5b1", linewidth=0.8, linestyle="--")
        gap = "gap" if run.step_gap is None else "step gap"
        axes.set(title=_label(cell.recipe.title), xlabel="seconds", ylabel=gap)
        axes.set(ylim=(_SMALLEST_GAP / 3, 3), yticks=[1, 1e-3, 1e-6, 1e-9])
        low, high = axes.get_xlim()
        axes.set_xlim(10 ** math.floor(math.log10(low)), 10 ** math.ceil(math.log10(high)))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=len(lines))
    return figure


def _class_colours(n_classes: int) -> list[str]:
    """Return a colour for each class, as #rrggbb."""
    if n_classes <= 10:
        return [mpl.colors.to_hex(mpl.colormaps["tab10"](code)) for code in range(n_classes)]
    return [
        mpl.colors.to_hex(rgba) for rgba in mpl.colormaps["turbo"](np.linspace(0, 1, n_classes))
    ]


def class_key(classes: Sequence[str]) -> list[tuple[str, str]]:
    """Pair each class with its colour, unless they are too many to tell apart."""
    key = list(zip(classes, _class_colours(len(classes)), strict=True))
    return key if len(key) <= _MOST_CLASSES_IN_KEY else []


def _aligned(picture: Mapping[str, Any]) -> Array:
    """Turn or mirror the rows after learning to lie as they did before, which keeps distances."""
    rotation, _ = orthogonal_procrustes(picture["after"], picture["before"])
    return np.asarray(picture["after"] @ rotation)


def before_and_after(cells: Sequence[Cell], figure: Figure | None = None) -> Figure | None:
    """Draw the first split's test rows as they were, and under each learned metric."""
    pictures = [(_label(cell.recipe.title), cell.runs[0].picture) for cell in cells]
    if not (pictures := [(title, picture) for title, picture in pictures if picture]):
        return None
    first = pictures[0][1]
    views: list[tuple[str, Any]] = [("before", first["before"])]
    views += [(title, _aligned(p)) for title, p in pictures if p["after"] != p["before"]]
    colours = np.array(_class_colours(len(cells[0].case.classes)))[first["classes"]]
    columns = 3 if len(views) <= 6 else 5
    figure, panels = _panels(figure, len(views), columns, 0.9 * _WIDTH / columns)
    for axes, (title, points) in zip(panels, views, strict=True):
        x, y = np.transpose(points)
        axes.scatter(x, y, c=colours, s=36 / columns, linewidths=0, rasterized=True)
        axes.set(title=title, xticks=[], yticks=[])
        axes.set_aspect("equal", adjustable="datalim")
        axes.spines[:].set(visible=True, color="#d0d5da")
    if key := class_key(cells[0].case.classes):
        dots = [Line2D([], [], color=colour, marker="o", linestyle="") for _, colour in key]
        # A legend would skip a name that starts with an underscore.
        names = [f" {_label(name)}" for name, _ in key]
        per_line = 110 // (max(map(len, names)) + 8)
        figure.legend(dots, names, loc="outside lower center", ncols=per_line)
    return figure


def ranks(ranking: Ranking, figure: Figure | None = None) -> Figure:
    """Draw the critical-difference diagram, at a size for a paper."""
    n_lines = math.ceil(len(ranking.mean_ranks) / 2) + 0.5 * len(ranking.groups())
    figure, (axes,) = _panels(figure, 1, 1, 0.7 + 0.22 * n_lines, width=5.5)
    draw_ranks(ranking, axes)
    return figure


def draw_ranks(ranking: Ranking, axes: Axes) -> None:
    """Hang each method from its mean rank, and join the groups that cannot be told apart."""
    means, groups = ranking.mean_ranks.sort_values(kind="stable"), ranking.groups()
    count, top = len(means), 0.5 * len(groups) + 1.0
    for number, group in enumerate(groups, start=1):
        # The markers show a group whose ranks are all equal.
        axes.plot(means[group], [0.5 * number] * len(group), "ks-", lw=3, ms=2, clip_on=False)
    for place, (name, rank) in enumerate(means.items()):
        # The better half is named on the left, and the outermost ranks highest, so no lines cross.
        is_left = place < count / 2
        edge, depth = (1, top + place) if is_left else (count, top + count - 1 - place)
        end = edge + (-0.04 if is_left else 0.04) * (count - 1)
        axes.plot([rank, rank, end], [0, depth, depth], "k", linewidth=0.7, clip_on=False)
        text = f" {_label(ranking.recipes[name].title)} ({rank:.2f}) "
        axes.text(end, depth, text, ha="right" if is_left else "left", va="center")
    axes.set(xlim=(1, count), ylim=(top + math.ceil(count / 2) - 0.5, 0), yticks=[])
    axes.set_xticks(range(1, count + 1, math.ceil(count / 12)))
    axes.set_xlabel(f"mean rank of {score_named(ranking.score).title}")
    axes.xaxis.set(ticks_position="top", label_position="top")
    axes.spines[:].set_visible(False)
    axes.spines["top"].set_visible(True)
