"""`certmetric fit`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from certmetric import files
from certmetric._catalog import FITTED
from certmetric.cli.choosing import Choice, choose, read_as_target
from certmetric.cli.cluster import Scheduler, connected
from certmetric.cli.data import Data, ReaderOptions, labelled, read_data, tell_left_out, with_target
from certmetric.cli.errors import tell
from certmetric.cli.inspect import column_types, describe, verdict
from certmetric.cli.kinds import Kind, check_output
from certmetric.cli.models import class_array, remember_columns
from certmetric.cli.options import (
    Force,
    MethodOptions,
    ModelOut,
    Scale,
    Target,
    flag,
    given,
    option,
    scale_argument,
)
from certmetric.cli.output import live_gap

_PURPOSES = {
    "For embeddings": ("embeddingmetric", "mcml"),
    "For tables with text, dates or missing cells": ("tablemetric",),
    "For a numeric --target": ("tablemetricregressor",),
    "For classes, by numeric features": ("localrlmm",),
    "With unlabelled rows": tuple(name for name, spec in FITTED.items() if spec.has_unlabeled),
}
_PURPOSES["Other published methods"] = tuple(
    name for name in FITTED if not any(name in names for names in _PURPOSES.values())
)


_option = partial(option, rich_help_panel="Solving")


@dataclass(frozen=True)
class SolveOptions:
    """Fields have the names of the estimators' parameters. None leaves the default."""

    solver: Annotated[str | None, _option("An algorithm, 'auto' or 'reference'.")] = None
    tol: Annotated[float | None, _option("The gap to reach; 1e-6 by default.", min=0)] = None
    max_iter: Annotated[int | None, _option("Stop after so many iterations.", min=1)] = None
    time_limit: Annotated[float | None, _option("Stop after so many seconds.", min=0)] = None


def fit(
    data: Data,
    out: ModelOut,
    reading: ReaderOptions,
    parameters: MethodOptions,
    solving: SolveOptions,
    method: Annotated[
        str | None,
        option("One of those above; by default, chosen from DATA.", "NAME"),
    ] = None,
    cv: Annotated[
        int | None,
        option("Choose the regularisation by cross-validation.", "FOLDS", min=2),
    ] = None,
    scale: Annotated[
        Scale | None, option("How to scale the features; by default, the method's way.")
    ] = None,
    seed: Annotated[int, option("For the methods that draw at random.", min=0)] = 0,
    scheduler: Scheduler = None,
    target: Target = None,
    training_rows: Annotated[
        bool, option("Save them too, transformed, for predict and search.")
    ] = True,
    force: Force = False,
) -> None:
    """Learn a metric from labelled rows, and save it."""
    check_output(out, Kind.MODEL, data, force=force)
    settings = given(solving) | ({"scale": scale_argument(scale)} if scale else {})
    build = partial(_estimator, parameters, settings, cv, seed, scheduler)
    reading, choice = with_target(reading, target), None
    if method is None and target is None:
        choice = choose(data, reading, may_embed=_accepts(build, "embeddingmetric"))
    else:
        name = _method_name(method or "tablemetric", target)
        model, as_is = build(name), FITTED[name].takes_tables
        table = read_data(data, reading, as_is=as_is, numeric_label=target is not None)
        if name == "tablemetric":
            choice = read_as_target(data, reading, table)
        elif method is None:
            choice = Choice(name, "--target names a column of numbers", table)
    if choice is not None:
        name, reason, table = choice
        tell(f"note: chose {name}, since {reason}; --method sets another")
        model, as_is = build(name), FITTED[name].takes_tables
    with connected(scheduler) as client:
        _learn(model, table, client, as_is=as_is)
    model.save(out, training_rows=training_rows)
    facts = describe(model)
    for line in column_types(facts):
        tell(line)
    for name, value in facts["cross_validated"].items():
        print(f"cross-validation chose {name}={value:g}")
    print(f"{facts['method']}: {verdict(facts)}")
    if facts["clipped_share"]:
        share = f"{facts['clipped_share']:.1%}"
        tell(f"note: the optimum is indefinite, and {share} of it is clipped; see --cone")
    if parameters.n_components is not None and facts["kept_share"] is not None:
        tell(f"note: the components keep {facts['kept_share']:.1%} of the metric")
    tell(f"wrote {out}, which holds {_contents(model, as_is=as_is, with_rows=training_rows)}")


_METHODS_HELP = [f"{purpose}: {', '.join(names)}." for purpose, names in _PURPOSES.items()]
fit.__doc__ = "\n\n".join([fit.__doc__ or "", *_METHODS_HELP])


def _contents(model: Any, *, as_is: bool, with_rows: bool) -> str:
    """Say what someone who is given the file would learn."""
    columns = "names, categories and quantiles" if as_is else "names, means and ranges"
    rows = (
        f"all {len(model.row_numbers_):,} training rows, transformed but recoverable, with their "
        "labels; --no-training-rows leaves those out"
    )
    means = "each class's mean row, " if hasattr(model, "anchors_") else ""
    rows = rows if with_rows else "no training rows"
    return f"the metric, {means}the columns' {columns}, and {rows}"


def _method_name(method: str, target: str | None) -> str:
    name = method.lower().replace("-", "").replace("_", "")
    if name not in FITTED:
        raise ValueError(f"--method must be one of {', '.join(FITTED)}, not {method!r}")
    if target is None:
        if FITTED[name].is_regression:
            raise ValueError(f"{name} needs --target, the column to predict")
        return name
    if not FITTED[name].takes_tables:
        raise ValueError(f"{name} learns from classes; with --target, leave out --method")
    return "tablemetricregressor"


def _estimator(
    parameters: MethodOptions,
    settings: dict[str, Any],
    folds: int | None,
    seed: int,
    scheduler: str | None,
    name: str,
) -> Any:
    from certmetric import estimators

    cls = getattr(estimators, FITTED[name].estimator)
    arguments, accepted = parameters.given_for(name, cls) | settings, cls().get_params()
    if unknown := settings.keys() - accepted:
        raise ValueError(f"{name} has no {flag(min(unknown))}")
    if scheduler and not issubclass(cls, estimators.MetricLearner):
        raise ValueError(f"{name} has no --scheduler")
    if folds is not None:
        if "cv" not in accepted:
            raise ValueError(f"{name} has no --cv; it needs no tuning")
        if cls.strength in arguments:
            raise ValueError(f"--cv chooses {flag(cls.strength)}; give only one")
        arguments |= {cls.strength: "cv", "cv": folds}
    if "random_state" in accepted:
        arguments["random_state"] = seed
    return cls(**arguments)


def _accepts(build: Callable[[str], Any], name: str) -> bool:
    try:
        build(name)
    except ValueError:
        return False
    return True


def _learn(model: Any, table: "files.Table", client: Any, *, as_is: bool) -> None:
    if table.targets is None and len(table.classes) < 2:
        found = f"every label is {table.classes[0]!r}" if table.classes else "no row has a label"
        raise ValueError(f"{found}, and fitting needs two classes or more; check --label")
    y, numbers = table.codes if table.targets is None else table.targets, table.row_numbers
    known = labelled(table)
    if not known.any():
        raise ValueError("no row has a target; check --target")
    rows = table.cells if as_is else table.features
    if not model.semi_supervised and not known.all():
        tell_left_out(known, "" if as_is else "; srlmm, scdml and ssmetric can learn from them")
        rows, y, numbers = rows[known], y[known], numbers[known]
    with live_gap(type(model).__name__) as callback:
        if as_is:
            # The names were for its warnings. Only a header's are kept.
            del model.fit(rows, y, callback=callback).feature_names_in_
        else:
            model.fit(rows, y, callback=callback, **({"client": client} if client else {}))
    if table.targets is None:
        model.classes_ = class_array(table.classes, minus_one_is_unlabelled=model.semi_supervised)
    model.row_numbers_ = numbers
    remember_columns(model, table)
