"""The tables that every study has: each data set's results, the grids, and the settings."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from certmetric._numerics import Array
from certmetric.comparisons._engine import (
    SEARCH_TOL,
    Case,
    Cell,
    Recipe,
    Study,
    plain,
    score_named,
    short_cuts,
)
from certmetric.comparisons._reports.markup import Strong, Table, Typeset
from certmetric.comparisons._reports.statistics import LEVEL, Estimate, advantage, holm
from certmetric.files import counted

UNDECIDED, UNTESTED = "cannot be told apart", "not tested"
TEST_COLUMNS = ("verdict", "points", "95% interval", "p")

_SCALINGS = {
    "minmax": "min-max scaling",
    "standard": "standard scaling",
    "global": "one scale factor for all features",
    None: "no scaling",
}
_SETTLED = ("optimal", "stationary", "uncertified", "failed")


def title_of(recipe: Recipe) -> str:
    """Return a method's name as a cell."""
    return Typeset.of(recipe.title, recipe.latex)


def mean_and_spread(values: Array) -> str:
    """Return scores as "mean ± standard deviation" in percent, or say how many runs failed."""
    if failed := int(np.isnan(values).sum()):
        return "failed" if failed == len(values) else f"{failed} of {len(values)} failed"
    spread = f" ± {100 * values.std(ddof=1):.1f}" if len(values) > 1 else ""
    return f"{100 * values.mean():.1f}{spread}".replace("-", "−")


def score_column(columns: Sequence[Array], suffixes: Sequence[str] = ()) -> list[str]:
    """Word each method's scores, with the best mean in bold."""
    means = [round(100 * float(values.mean()), 1) for values in columns]
    best = max((mean for mean in means if not math.isnan(mean)), default=None)
    texts = [
        mean_and_spread(values) + suffix
        for values, suffix in zip(columns, suffixes or [""] * len(columns), strict=True)
    ]
    return [Strong(text) if mean == best else text for text, mean in zip(texts, means, strict=True)]


def worst_gap(cell: Cell) -> str:
    """Return the largest gap of any split. If the problem is not convex, that of the last step."""
    steps = [run.step_gap for run in cell.runs if run.step_gap is not None]
    gaps = [run.gap for run in cell.runs if run.gap is not None and run.step_gap is None]
    if not steps and not gaps:
        return "-"
    return f"{max(steps + gaps):.1e}{' (step)' if steps else ''}"


def mean_seconds(cell: Cell, field: str = "seconds") -> str:
    """Return the mean of one of the runs' times."""
    times = [value for run in cell.runs if (value := getattr(run, field)) is not None]
    return f"{np.mean(times):.{3 if np.mean(times) < 1 else 1}f}" if times else "-"


def describe(case: Case, n_splits: int) -> str:
    """Say in a sentence how a case was split and prepared."""
    protocol = case.protocol
    train, validation, test = map(len, case.split(0))
    if protocol.folds:
        splits = f"{protocol.folds}-fold cross-validation, tuned on a quarter of each training set"
    elif protocol.is_fresh:
        splits = (
            f"{counted(n_splits, 'split')} of {train:,} training rows, a corpus of {validation:,} "
            f"that did not train, and {test:,} queries"
        )
        if protocol.unseen_classes:
            splits += f", besides those of the {protocol.unseen_classes:.0%} of classes held out"
    elif protocol.n_test:
        splits = (
            f"The given split of {train + validation:,} training and {test:,} test rows, "
            "tuned on a quarter of the former"
        )
    else:
        splits = (
            f"{counted(n_splits, 'split')} of {train:,} training, {validation:,} validation, "
            f"{test:,} test rows"
        )
    parts = [
        splits,
        _SCALINGS[protocol.scale],
        *([f"PCA to {protocol.pca}"] if protocol.pca else []),
        *([] if isinstance(case.X, np.ndarray) else ["one-hot text and medians for missing cells"]),
        f"{protocol.k}-NN",
    ]
    if unlabeled := len(case.X) - case.n_labeled:
        parts.append(f"{counted(unlabeled, 'unlabelled row')} for semi-supervised methods")
    if protocol.scores[0] not in ("accuracy", "r2"):
        parts.append(f"tuned for {score_named(protocol.scores[0]).title}")
    if protocol.is_fresh and protocol.scale and not protocol.pca:
        parts.append("no scaling for cosine, logistic and embeddingmetric")
    if protocol.transductive:
        parts.append("TRANSDUCTIVE: the test rows were seen, without labels")
    return "; ".join(parts) + "."


def case_table(case: Case, cells: Sequence[Cell]) -> Table:
    """Return one data set's results, one method to a row."""
    scores = case.protocol.reported
    columns = [
        [title_of(cell.recipe) for cell in cells],
        *(score_column([cell.scores(score) for cell in cells]) for score in scores),
        [worst_gap(cell) for cell in cells],
        [mean_seconds(cell) for cell in cells],
        [mean_seconds(cell, "tuning_seconds") for cell in cells],
    ]
    headings = [score_named(score).heading for score in scores]
    n_rows, n_features = case.X.shape
    sizes = (
        counted(n_rows, "row"),
        counted(n_features, "feature"),
        counted(len(case.classes), "class") if case.targets is None else "a numeric target",
    )
    legend = "Scores: mean ± standard deviation on the test rows. Times: mean per split."
    if any(gap.endswith("(step)") for gap in columns[-3]):
        legend += " (step): not convex, so the gap is that of the last convex step."
    if own := [cell.recipe.title for cell in cells if cell.recipe.predicts]:
        legend += f" Scored by their own predictions, not by k-NN: {', '.join(own)}."
    return Table(
        title=f"{case.name}: {', '.join(sizes)}",
        header=["method", *headings, "worst gap", "fit s", "tuning s"],
        rows=list(zip(*columns, strict=True)),
        notes=[
            describe(case, max(cell.n_splits for cell in cells)),
            legend,
            *filter(None, map(optimum_note, cells)),
            *(flag for cell in cells for flag in flags(cell)),
        ],
    )


def optimum_note(cell: Cell) -> str:
    """Say what is proven of the exact optimum's mean accuracy. A run with no proof has 0 to 1."""
    if cell.failures or all(run.least_accuracy is None for run in cell.runs):
        return ""
    least = np.mean([run.least_accuracy or 0.0 for run in cell.runs])
    most = np.mean([1.0 if run.most_accuracy is None else run.most_accuracy for run in cell.runs])
    ends = f"{math.floor(1e4 * least) / 100:.2f} to {math.ceil(1e4 * most) / 100:.2f}"
    return f"{cell.recipe.title}'s exact optimum provably has an accuracy of {ends}%."


def flags(cell: Cell) -> list[str]:
    """Return what a reader of a cell's figures must know."""
    title, total = cell.recipe.title, cell.n_splits
    failed = Counter(run.message for run in cell.failures)
    short = Counter(run.status for run in cell.runs if run.status not in _SETTLED)
    edges = Counter(
        f"{name} = {value_text(run.params[name])}" for run in cell.runs for name in run.at_edge
    )
    found = [f"{title} failed in {n} of {total} splits: {why}" for why, n in failed.most_common(3)]
    found += [
        f"{title} stopped short of the tolerance ({status}) in {n} of {total} splits."
        for status, n in short.items()
    ]
    if edges:
        listed = ", ".join(
            f"{choice} ({n} of {total} splits)" for choice, n in sorted(edges.items())
        )
        found.append(f"{title} chose an edge of its grid: {listed}.")
    return found


def paired_tests(leads: Sequence[Estimate | None], better: str, worse: str) -> list[list[str]]:
    """Return each lead's verdict, size in points, 95% interval and p after Holm's adjustment."""
    rows = []
    for lead, p in zip(leads, holm([lead.p_value if lead else 1.0 for lead in leads]), strict=True):
        if lead is None:
            rows.append([UNTESTED, "-", "-", "-"])
            continue
        mean, half = 100 * lead.mean, 100 * lead.half_width
        sizes = f"{mean:+.1f}", f"{mean - half:+.1f} to {mean + half:+.1f}"
        verdict = UNDECIDED if p >= LEVEL else better if mean > 0 else worse
        rows.append([verdict, *(size.replace("-", "−") for size in sizes), p_text(p)])
    return rows


def p_text(p_value: float) -> str:
    """Return a p-value to three places."""
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def baseline_table(case: Case, cells: Sequence[Cell]) -> Table | None:
    """Test each method against the first, if there is anything to test."""
    first, *others = cells
    others = [cell for cell in others if not cell.failures]
    if not others or first.failures or first.n_splits < 2:
        return None
    score = case.protocol.scores[0]
    tests = paired_tests([advantage([(cell, first)], score) for cell in others], "better", "worse")
    return Table(
        f"{case.name}: {score_named(score).title} against {first.recipe.title}",
        ["method", *TEST_COLUMNS],
        [[title_of(cell.recipe), *test] for cell, test in zip(others, tests, strict=True)],
        ["Paired t-tests, corrected for the overlap between splits. p has Holm's adjustment."],
        n_text=2,
    )


def value_text(value: Any) -> str:
    """Return a parameter's value as the tables print it."""
    return f"{value:g}" if isinstance(value, float) else str(plain(value))


def grid_table(study: Study) -> Table:
    """Return every grid that was searched."""
    cells = {(cell.recipe.title, repr(cell.recipe.grid)): cell for cell in study}
    rows = [row for cell in cells.values() for row in _grid_rows(cell.recipe)]
    is_staged = study.protocol.search == "staged"
    notes = [
        "Staged search: each parameter in turn is swept over its whole range (every second value "
        "if there are five or more), then neighbouring values are tried until none is better."
        if is_staged
        else "Every combination was tried.",
        "Parameters are chosen on the validation rows alone. certmetric's methods are solved to a "
        f"gap of {SEARCH_TOL:g} while searching, and the chosen model again to 1e-06.",
        *(note for cell in cells.values() for note in short_cuts(cell.recipe, is_staged)),
    ]
    return Table("Parameter grids", ["method", "parameter", "values"], rows, notes, n_text=3)


def _grid_rows(recipe: Recipe) -> list[list[str]]:
    rows: list[list[str]] = []
    for name, values in recipe.grid.items():
        is_rank = recipe.rank is not None and name == "n_components"
        texts = ["all" if is_rank and value is None else value_text(value) for value in values]
        rows.append(["" if rows else title_of(recipe), name, ", ".join(texts)])
    return rows or [[title_of(recipe), "-", "nothing to tune"]]
