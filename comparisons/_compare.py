"""Compare methods on the user's data."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from certmetric._numerics import checks
from certmetric.comparisons._cases import as_published, named_case, read_sets
from certmetric.comparisons._comparison import Comparison
from certmetric.comparisons._engine import (
    Case,
    Cell,
    Executor,
    Method,
    Protocol,
    Recipe,
    Store,
    Study,
    conduct,
    is_continuous,
)
from certmetric.comparisons._methods import CLASSIFIERS, FOR_EMBEDDINGS, METHODS, REGRESSORS

DEFAULT_METHODS = ("euclidean", "rlmm", "cdml")
DEFAULT_SPLITS = 5
_FOR_NUMBERS = ("euclidean", "pca", *REGRESSORS)


class _Default(str):
    """Tells a default from the same value given by the user."""


_MINMAX = _Default("minmax")


def compare(
    X: ArrayLike | Mapping[str, tuple[ArrayLike, ArrayLike]] | Sequence[str],
    y: ArrayLike | None = None,
    *,
    methods: Iterable[str | Method] = DEFAULT_METHODS,
    name: str = "data",
    splits: int | None = None,
    train_fraction: float | None = None,
    folds: int | None = None,
    test: tuple[ArrayLike, ArrayLike] | None = None,
    fresh_corpus: bool = False,
    unseen_classes: float = 0.0,
    k: int = 1,
    scores: Sequence[str] = ("accuracy",),
    scale: str | None = _MINMAX,
    pca: int | None = None,
    transductive: bool = False,
    search: str = "staged",
    seed: int = 0,
    jobs: int = 1,
    client: Any = None,
    out: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> Comparison:
    """Tune each method on validation rows and score it on test rows, over the same splits.

    A method that fails is recorded as failed, with a warning, and the others go on.

    Parameters
    ----------
    X : array of shape (n_rows, n_features), dict or list
        The rows. In a data frame they may have text, dates and missing cells. Without `y`, several
        data sets: ``{"name": (X, y), ...}``, or a list of names from `DATASET_NAMES`. A named set
        that cannot be had is left out, with a warning.
    y : array of shape (n_rows,)
        Class labels, or a numeric target: with the score "r2", or with many fractions. None or NaN
        marks a row that only semi-supervised methods may use.
    methods : iterable of str or Method
        Built-in methods by name, ``"all"`` for all of them, and methods of your own. For a
        numeric target the default is Euclidean k-NN, "tablemetric" and the three yardsticks.
    name : str
        The name of `X` and `y` in the tables.
    splits : int, default 5
        The number of random stratified splits.
    train_fraction : float, default 0.1
        The share of the rows that train. The rest is halved into validation and test rows.
    folds : int, optional
        Use cross-validation with this many folds, in place of `splits` and `train_fraction`.
    test : (X_test, y_test), optional
        A given split, in place of those three. Methods are tuned within `X`, then fitted on all
        of it and scored on these rows.
    fresh_corpus : bool
        Let the test rows search the validation rows, which never train. With `test`, `splits` and
        `train_fraction` then part `X` into the two. The default methods are those for embeddings.
    unseen_classes : float
        The share of the classes that neither train nor tune. It implies `fresh_corpus`, and adds
        each score of search for their queries: among those classes, and among all.
    k : int
        The number of neighbours that vote.
    scores : sequence of {"accuracy", "ari", "map", "map@r", "recall@k", "r2"}
        k-NN accuracy, the adjusted Rand index of k-means, and three scores of retrieval. A number
        may stand for k, as in "recall@10". The first score chooses the parameters. Accuracy is
        always reported. "r2" stands alone, and asks for regression.
    scale : {"minmax", "standard", "global", None}
        How the features are scaled, once for all methods. Without this and `pca`, the named Isolet
        groups get the RLMM paper's: "global", and 50 components.
    pca : int, optional
        Reduce the scaled rows to this many principal components.
    transductive : bool
        Let the scaling and the semi-supervised methods see the test rows, without their labels.
    search : {"staged", "full"}
        One parameter at a time, or every combination.
    seed : int
        Fixes the splits and each method's random draws.
    jobs : int
        The number of processes, or -1 for one per core.
    client : dask.distributed.Client, optional
        Does the runs on a cluster.
    out : path, optional
        A folder for runs.csv, the tables, the figures and report.html. Its runs are not repeated,
        and its other data sets are kept. A `name` that it has for other data gets a number.
    progress : bool
        Show a progress bar on standard error.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from certmetric.comparisons import compare, load_dataset
    >>> result = compare(*load_dataset("iris"), methods=["euclidean", "lda"], splits=3)
    >>> len(result.runs)
    6
    >>> compare(["iris", "wine"], methods=["euclidean", "lda"], splits=3).table().shape
    (2, 2)
    """
    if not isinstance(name, str):
        raise ValueError(f"name must be text, not {name!r}")
    if y is None and (test is not None or name != "data"):
        raise ValueError("name and test go with X and y, not with several data sets")
    sets, unavailable = read_sets(X) if y is None else ({name: (X, y)}, {})
    scores = (scores,) if isinstance(scores, str) else tuple(scores)
    n_splits, protocol = read_protocol(
        splits,
        train_fraction,
        has_test=test is not None,
        folds=folds,
        fresh_corpus=bool(fresh_corpus),
        unseen_classes=unseen_classes,
        k=k,
        scores=("r2",) if scores == ("accuracy",) and _are_numeric(sets) else scores,
        scale="minmax" if scale is _MINMAX else scale,
        pca=pca,
        transductive=bool(transductive),
        search=search,
        seed=seed,
    )
    if y is None:
        is_published = not isinstance(X, Mapping) and scale is _MINMAX and pca is None
        cases = [
            named_case(key, data, as_published(key, protocol) if is_published else protocol)
            for key, data in sets.items()
        ]
    else:
        cases = [Case.of(name, sets[name][0], y, protocol, test)]
    executor, recipes = Executor(jobs, client), read_methods(methods, protocol)
    study = compare_cases(cases, unavailable, recipes, n_splits, executor, out, progress=progress)
    for cell in study:
        if cell.failures:
            where, why = f" on {cell.case.name}" if y is None else "", cell.failures[0].message
            warnings.warn(f"{cell.recipe.title} failed{where}: {why}", stacklevel=2)
    return Comparison(study)


def _are_numeric(sets: Mapping[str, Any]) -> bool:
    numeric = [name for name, (_, y) in sets.items() if is_continuous(y)]
    if 0 < len(numeric) < len(sets):
        raise ValueError(
            f"{', '.join(numeric)} has a numeric target, and the others seem to have classes; "
            'compare them apart, or give scores=["r2"] if all are numeric'
        )
    return bool(numeric)


def read_protocol(
    splits: int | None, train_fraction: float | None, *, has_test: bool, **settings: Any
) -> tuple[int, Protocol]:
    """Return the number of splits, and the protocol, which has `settings` as its other fields."""
    protocol, is_random = Protocol(**settings), (splits, train_fraction) != (None, None)
    if has_test and not protocol.is_fresh:
        if is_random or protocol.folds:
            raise ValueError("test sets the split; give it without splits, folds or a fraction")
        return 1, protocol
    if protocol.folds and is_random:
        raise ValueError("folds sets the splits and the training fraction; give it without them")
    if train_fraction is not None:
        protocol = replace(protocol, train_fraction=train_fraction)
    count = protocol.folds or checks.count("splits", DEFAULT_SPLITS if splits is None else splits)
    return count, protocol


def read_methods(methods: Iterable[str | Method], protocol: Protocol) -> list[Recipe]:
    """Return the recipe of each method that was named or given. "all" is all that can be scored."""
    named = {**METHODS, **(REGRESSORS if protocol.is_regression else CLASSIFIERS)}
    if protocol.is_regression and methods is DEFAULT_METHODS:
        methods = ("euclidean", *REGRESSORS)
    if protocol.is_fresh and methods is DEFAULT_METHODS:
        methods = tuple(FOR_EMBEDDINGS)
    # Directions mean little in other data, so "all" has those methods only with a fresh corpus.
    every = (named | FOR_EMBEDDINGS if protocol.is_fresh else named).values()
    named = named | FOR_EMBEDDINGS
    recipes: list[Recipe] = []
    for method in [methods] if isinstance(methods, str | Method) else methods:
        if isinstance(method, Method):
            recipes.append(Recipe.of(method))
        elif not isinstance(method, str):
            raise ValueError(
                f"methods takes names and Method objects; write Method(name, {method!r}, grid)"
            )
        elif (known := method.lower().replace("-", "")) == "all":
            recipes.extend(recipe for recipe in every if not _obstacle(recipe, protocol))
        else:
            wanted = known if known in named else method
            recipes.append(named[checks.one_of("methods", wanted, [*named, "all"])])
            if obstacle := _obstacle(recipes[-1], protocol):
                raise ValueError(f"{wanted} {obstacle}")
    recipes = list(dict.fromkeys(recipes))
    if not recipes:
        raise ValueError("methods is empty")
    for name, count in Counter(recipe.name for recipe in recipes).items():
        if count > 1:
            raise ValueError(f"methods has {count} methods named {name!r}; give each its own name")
    return recipes


def _obstacle(recipe: Recipe, protocol: Protocol) -> str | None:
    """Say why a built-in method cannot have the protocol's scores, if it cannot."""
    if protocol.is_regression and recipe.name not in _FOR_NUMBERS:
        return f"needs classes; a numeric target takes {', '.join(_FOR_NUMBERS)}"
    if not recipe.has_metric and not set(protocol.scores) <= {"accuracy", "r2"}:
        return "learns no distance, so it has no score for clustering or retrieval"
    return None


def compare_cases(
    cases: Sequence[Case],
    unavailable: dict[str, str],
    recipes: Sequence[Recipe],
    n_splits: int,
    executor: Executor,
    out: str | os.PathLike[str] | None,
    *,
    progress: bool = True,
) -> Study:
    """Run every method on every case, and write the results if there is a folder for them."""
    store = None if out is None else Store(out)
    cells = [
        Cell(case, recipe, n_splits, illustrate=store is not None)
        for case in (cases if store is None else store.named_apart(cases))
        for recipe in recipes
    ]
    study = conduct(cells, executor, store, progress=progress, unavailable=unavailable)
    if store is not None:
        from certmetric.comparisons._reports import summary_sections, write_results

        write_results(store, study, leading=summary_sections(store, study))
    return study
