"""`certmetric compare`: tune and score methods on named data sets or on files."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certmetric import files
from certmetric.cli.data import ReaderOptions, holds_numbers, read_data, with_target
from certmetric.cli.errors import complain, printable
from certmetric.cli.options import Scale, Target, option, scale_argument, switch
from certmetric.cli.studies import RunningOptions, conclude, executing
from certmetric.cli.user_code import load_method

if TYPE_CHECKING:
    from certmetric.comparisons._engine import Case, Protocol


def compare(
    data: Annotated[
        list[str],
        typer.Argument(metavar="DATA...", help="Files, or named data sets such as wine or iris."),
    ],
    reading: ReaderOptions,
    running: RunningOptions,
    methods: Annotated[
        str | None,
        option(
            "Any of euclidean, pca, lda, nca, rca, dca, itml, lmnn, rdml, ssmetric, rlmm, "
            "srlmm, cdml, scdml, mmc, lsml, sdml, scml, lfda, localrlmm, mcml, tablemetric; "
            "for embeddings, cosine, logistic and embeddingmetric; "
            "the yardsticks forest, boosting and linear; all; or your own, as module:name. "
            "By default euclidean,rlmm,cdml.",
            "A,B",
        ),
    ] = None,
    splits: Annotated[int | None, option("Random splits; 5 by default.", "N", min=1)] = None,
    train_fraction: Annotated[
        float | None,
        option("The share that trains; 0.1 by default. The rest validates and tests.", "F"),
    ] = None,
    folds: Annotated[
        int | None, option("Cross-validate with N folds, in place of random splits.", "N", min=2)
    ] = None,
    test: Annotated[
        str | None, option("Score on these rows, after tuning and fitting on DATA.", "FILE")
    ] = None,
    fresh_corpus: Annotated[
        bool, switch("--fresh-corpus", "Search rows that did not train.")
    ] = False,
    unseen_classes: Annotated[
        float, option("Also hold out this share of the classes, and search for them too.", "F")
    ] = 0.0,
    k: Annotated[int, option("Neighbours that vote.", "K", min=1)] = 1,
    scores: Annotated[
        str,
        option(
            "Any of accuracy; ari (clustering); map, map@r, recall@k, recall@10 and the "
            "like (retrieval). The first one tunes.",
            "A,B",
        ),
    ] = "accuracy",
    scale: Annotated[Scale | None, option("How features are scaled; minmax by default.")] = None,
    pca: Annotated[int | None, option("Reduce to N principal components.", "N", min=1)] = None,
    out: Annotated[
        Path | None, option("Write the runs, tables and report here, and resume from it.", "DIR")
    ] = None,
    target: Target = None,
) -> None:
    """Tune and score several methods on the same splits of your data.

    Exits with 1 if a method failed or a named data set could not be had.
    """
    from certmetric.comparisons import _compare
    from certmetric.comparisons._reports import main_tables

    reading = with_target(reading, target)
    n_splits, protocol = _compare.read_protocol(
        splits,
        train_fraction,
        has_test=test is not None,
        folds=folds,
        fresh_corpus=fresh_corpus,
        unseen_classes=unseen_classes,
        k=k,
        scores=("r2",) if target is not None and scores == "accuracy" else _items(scores.lower()),
        scale=scale_argument(scale or "minmax"),
        pca=pca,
        **running.settings(),
    )
    if test is not None and len(data) > 1:
        raise ValueError("--test goes with one DATA, its training rows")
    if target is not None and not protocol.is_regression:
        raise ValueError(f"--target is scored by r2, and --scores {scores} needs classes")
    names = [load_method(name) if ":" in name else name for name in _items(methods or "")]
    recipes = _compare.read_methods(
        _compare.DEFAULT_METHODS if methods is None else names, protocol
    )
    cases, missing = _read_cases(data, test, reading, protocol, is_published=not (scale or pca))
    with executing(running, out, jobs=1) as executor:
        study = _compare.compare_cases(cases, missing, recipes, n_splits, executor, out)
    conclude(study, main_tables(study), out)


def _items(text: str) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(",") if item.strip())


def _read_cases(
    sources: list[str],
    test: str | None,
    reading: ReaderOptions,
    protocol: "Protocol",
    *,
    is_published: bool,
) -> tuple[list["Case"], dict[str, str]]:
    """Return a case for each source, and why any named set is missing."""
    from certmetric.comparisons._cases import as_published, available
    from certmetric.comparisons._engine import Case

    read = partial(read_data, reading=reading, as_is=True, numeric_label=protocol.is_regression)
    tables, unavailable = available(sources, read, complain)
    short = [Path(source).name for source in tables]
    cases = []
    for name, (source, table) in zip(short, tables.items(), strict=True):
        own = as_published(source, protocol) if is_published else protocol
        title = printable(name if short.count(name) == 1 else source)
        if table.targets is None and len(table.classes) < 2:
            raise ValueError(f"{source}: a comparison needs two classes or more; check --label")
        held_out = None if test is None else _rows_and_labels(read(test, expected=table.columns))
        cases.append(Case.of(title, *_rows_and_labels(table), own, held_out))
    return cases, unavailable


def _rows_and_labels(table: "files.Table") -> tuple[Any, Any]:
    rows = table.features if holds_numbers(table) else table.cells
    return rows, table.labels if table.targets is None else table.targets
