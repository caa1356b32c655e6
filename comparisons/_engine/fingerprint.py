"""Hashes of data, settings and code, so that a stored run is reused only if nothing changed."""

import functools
import hashlib
import inspect
import platform
import secrets
import sys
from collections.abc import Mapping
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import joblib
import numpy as np

import certmetric

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba")
# In a checkout these lie in four folders, which only symlinks would join.
_PACKAGES = ("certmetric", "certmetric.comparisons", "certmetric.fast", "certmetric.reference")
# These packages only present results. Any other code may decide what a run finds.
_PRESENTATION = frozenset(["cli", "_bench", "_reports"])


def versions() -> dict[str, str]:
    """Return the versions of everything that a result depends on."""
    return {
        "certmetric": certmetric.__version__,
        "source": _source_digest(),
        "python": platform.python_version(),
        **{name: _library_version(name) for name in _LIBRARIES},
    }


_library_version = functools.cache(version)


@functools.cache
def _source_digest() -> str:
    """Hash the source itself, since a checkout changes without its version number."""
    sources = {}
    for package in _PACKAGES:
        # Finding a package does not import it, which for the reference would load CVXPY.
        spec = find_spec(package)
        assert spec is not None
        root = Path(str(spec.origin)).parent
        for path in root.rglob("*.py"):
            name = (*package.split("."), *path.relative_to(root).with_suffix("").parts)
            if _PRESENTATION.isdisjoint(name):
                sources[name] = path.read_text(encoding="utf-8")
    return fingerprint(sorted(sources.items()))


def fingerprint(value: Any) -> str:
    """Hash a value, with the source of any class or function in it."""
    return hashlib.sha256(repr(_describe(value)).encode()).hexdigest()[:24]


def _describe(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, Mapping):
        return [(_describe(key), _describe(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [_describe(item) for item in value]
    if isinstance(value, functools.partial):
        return _describe((value.func, value.args, value.keywords))
    if inspect.isclass(value):
        return [_source(ancestor) for ancestor in value.__mro__]
    if inspect.isfunction(value):
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        bound = ([item for item in held if item is not value], value.__defaults__)
        code = value.__code__
        return _source(value), code.co_firstlineno, code.co_code, _constants(code), _describe(bound)
    if hasattr(value, "get_params"):
        return _describe((type(value), value.get_params(deep=False)))
    try:
        return _describe(type(value)), joblib.hash(value)
    except Exception:  # What cannot be hashed cannot be shown to be the same as last time.
        return secrets.token_hex()


def _constants(code: Any) -> list[Any]:
    """Tell apart two functions that were written on one line."""
    plain = [item for item in code.co_consts if isinstance(item, str | int | float)]
    return [*plain, *code.co_names]


def _source(definition: Any) -> tuple[str, str, str]:
    """Name a class or function, and hash the file that defines it."""
    module = definition.__module__ or ""
    name = (module, definition.__qualname__)
    if module.partition(".")[0] in (*sys.stdlib_module_names, "certmetric", "numpy", "sklearn"):
        return *name, ""
    try:
        path = Path(inspect.getfile(definition))
        return *name, hashlib.sha256(path.read_bytes()).hexdigest()
    except (OSError, TypeError):  # Typed at a prompt: it may have changed since any earlier run.
        return *name, secrets.token_hex()
