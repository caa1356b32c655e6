"""Turns DATA and options into a problem, for the commands that check solvers."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from certmetric import files
from certmetric._catalog import CATALOG, spec_of
from certmetric.cli.data import ReaderOptions, read_data
from certmetric.cli.errors import tell
from certmetric.cli.options import MethodOptions, Scale, flag, option
from certmetric.cli.user_code import load_objective

if TYPE_CHECKING:
    from certmetric.problems import Problem


_option = partial(option, rich_help_panel="The problem")


@dataclass(frozen=True)
class ProblemOptions:
    """Which problem to pose on DATA."""

    method: Annotated[
        str | None,
        _option("The objective, such as rlmm or lmnn, or your own as module:name.", "NAME"),
    ] = None
    scale: Annotated[Scale | None, _option("How to scale the features first.")] = None
    seed: Annotated[int | None, _option("For whatever is drawn; 0 by default.", min=0)] = None
    bases_file: Annotated[Path | None, _option("CDML's bases, one in each row.", "FILE")] = None


def pose(
    data: str,
    posing: ProblemOptions,
    parameters: MethodOptions,
    reading: ReaderOptions,
    *,
    default_method: str | None = None,
    default_scale: Scale = "none",
) -> "Problem":
    """Read the problem in a file from `export`, or build one from a data set."""
    from certmetric._formats import read_problem

    stored = read_problem(Path(data))
    if stored is not None:
        refuse_options(f"{data} states its own problem", posing, parameters, reading)
        return stored
    method = posing.method or default_method
    if method is None:
        raise ValueError("give --method: the objective that the point is to be judged by")
    spec = None if ":" in method else spec_of(method.lower(), CATALOG)
    if spec and spec.is_regression:
        raise ValueError(f"{spec.name} needs a numeric target; pose it in Python, and save a proof")
    builder = spec.builder if spec else load_objective(method)
    arguments = builder_arguments(method, builder, posing, parameters)
    seeded = inspect.signature(builder).parameters.get("random_state")
    if seeded and (spec or posing.seed is not None or seeded.default is None):
        arguments["random_state"] = posing.seed or 0
    table = read_data(data, reading)
    X, codes = table.features, table.codes
    if not (spec and spec.has_unlabeled) and (codes < 0).any() and (codes >= 0).any():
        tell(f"note: {method} leaves out the unlabelled rows: {(codes < 0).sum()} of {len(X)}")
        X, codes = X[codes >= 0], codes[codes >= 0]
    scale = posing.scale or default_scale
    if scale != "none":
        from certmetric.estimators import Scaling

        tell(f"note: the problem is posed in scaled units (--scale {scale})")
        X = Scaling.fit(X, scale).apply(X)
    labels = [None if code < 0 else code for code in codes] if spec else codes
    problem: Problem = builder(X, labels, **arguments)
    return problem


def builder_arguments(
    method: str, builder: Callable[..., Any], posing: ProblemOptions, parameters: MethodOptions
) -> dict[str, Any]:
    """Return the method's parameters that were given, with the bases from their file."""
    arguments = parameters.given_for(method, builder)
    if posing.bases_file is not None:
        if "bases" in arguments or "bases" not in inspect.signature(builder).parameters:
            raise ValueError("--bases-file is for cdml, scdml and scml, in place of --bases")
        arguments["bases"] = files.read_matrix(posing.bases_file, option="a file of one array")
    return arguments


def refuse_options(reason: str, *groups: Any) -> None:
    """Refuse the first option of these groups that was given, since it would have no effect."""
    for group in groups:
        for name, default in vars(type(group)()).items():
            if getattr(group, name) not in (default, []):
                raise ValueError(f"{reason}, so {flag(name)} does not apply")
