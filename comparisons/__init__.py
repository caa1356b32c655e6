"""Fair comparisons of metric learners, on named data sets or on your own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if __name__ != "certmetric.comparisons":
    raise ImportError("import this package as certmetric.comparisons")

if TYPE_CHECKING:
    from certmetric.comparisons._compare import compare
    from certmetric.comparisons._comparison import Comparison
    from certmetric.comparisons._datasets import DATASET_NAMES, load_dataset
    from certmetric.comparisons._engine import Method

__all__ = ["DATASET_NAMES", "Comparison", "Method", "compare", "load_dataset"]

# Names load on first use, so that reading a data set does not wait for the solvers.
_HOMES = {
    "DATASET_NAMES": "_datasets",
    "Comparison": "_comparison",
    "Method": "_engine",
    "compare": "_compare",
    "load_dataset": "_datasets",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
