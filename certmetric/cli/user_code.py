"""Loads the user's own method or objective, written as `module:name`."""

import inspect
import os
import sys
from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import certmetric

if TYPE_CHECKING:
    from certmetric.comparisons import Method
    from certmetric.problems import Problem


def load_method(text: str) -> "Method":
    """Return a `Method` as it is, and make one without a grid of a transformer or an objective."""
    from certmetric.comparisons import Method

    found = _load(text)
    if isinstance(found, Method):
        return found
    if callable(found) and not hasattr(found, "fit"):
        found = certmetric.CustomMetric(found, scale=None)
    try:
        return Method(text.rpartition(":")[2], found)
    except ValueError as error:
        raise ValueError(f"{text} is no Method, objective or transformer: {error}") from None


def load_objective(text: str) -> Callable[..., "Problem"]:
    """Return a function of X and y, or that of a `CustomMetric` with its params."""
    from certmetric.problems import Problem

    found = _load(text)
    found = getattr(found, "transformer", found)
    if isinstance(found, certmetric.CustomMetric) and found.objective is not None:
        found = partial(found.objective, **(found.params or {}))
    if not callable(found) or inspect.isclass(found):
        raise ValueError(f"{text} must be a function of X and y, or a CustomMetric")

    @wraps(found)
    def build(X: Any, y: Any, **params: Any) -> Problem:
        try:
            problem = found(X, y, **params)
        except Exception as error:
            raise ValueError(f"{text} raised {type(error).__name__}: {error}") from error
        if not isinstance(problem, Problem):
            raise ValueError(f"{text} must return a problem, as compose does, not {problem!r:.80}")
        return problem

    return build


def _load(text: str) -> Any:
    """Import from the current folder first, as `python -m` does, or from the folder of FILE.py."""
    module, _, name = text.rpartition(":")
    folder, module = os.path.split(module[:-3]) if module.endswith(".py") else ("", module)
    sys.path.insert(0, os.path.abspath(folder))
    try:
        return attrgetter(name)(import_module(module))
    except Exception as error:
        raise ValueError(f"cannot load {text}: {type(error).__name__}: {error}") from error
