"""A method as a comparison sees it: a transformer, and the grid on which it is tuned."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from certmetric._numerics import Array
from certmetric.comparisons._engine.fingerprint import fingerprint
from certmetric.estimators import LMNN, SRLMM, MetricLearner

Grid = Mapping[str, tuple[Any, ...]]


@dataclass(frozen=True, eq=False)
class Method:
    r"""A method of your own, for `compare`.

    Parameters
    ----------
    name : str
        Its name in the tables.
    transformer : scikit-learn transformer
        It is cloned for every fit, and gets rows that are already scaled, with classes numbered
        from 0. A ``random_state`` that is None gets the split's seed.
    grid : mapping of str to sequence, optional
        The values to try for each parameter, in rising order. The staged search starts from the
        transformer's own value if the grid has it, and else from the middle.
    semi_supervised : bool
        Whether `fit` also gets the unlabelled rows, with the label -1.
    latex : str, optional
        Its name in LaTeX tables, which is set as it is, such as ``r"$\ell_1$-RLMM"``.

    Examples
    --------
    >>> from sklearn.decomposition import KernelPCA
    >>> mine = Method("kernel PCA", KernelPCA(kernel="rbf"), {"gamma": [0.01, 0.1, 1, 10]})
    """

    name: str
    transformer: Any
    grid: Mapping[str, Iterable[Any]] = field(default_factory=dict)
    _: KW_ONLY
    semi_supervised: bool = False
    latex: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise ValueError(f"name must be text that is not empty, not {self.name!r}")
        if not isinstance(self.latex, str | None):
            raise ValueError(f"latex must be text, not {self.latex!r}")
        needed = ("fit", "transform", "get_params")
        if isinstance(self.transformer, type) or not all(
            hasattr(self.transformer, name) for name in needed
        ):
            raise ValueError(
                f"transformer must be an instance with fit, transform and get_params, "
                f"not {self.transformer!r}"
            )
        if not isinstance(self.grid, Mapping):
            raise ValueError(f"grid must map each parameter to its values, not {self.grid!r}")
        object.__setattr__(self, "grid", {name: self._values(name) for name in self.grid})

    def _values(self, name: str) -> tuple[Any, ...]:
        values = self.grid[name]
        if name not in (known := self.transformer.get_params()):
            kind = type(self.transformer).__name__
            raise ValueError(f"grid names {name!r}, but {kind} takes only {', '.join(known)}")
        if isinstance(values, str) or not isinstance(values, Iterable) or not (found := [*values]):
            raise ValueError(f"grid[{name!r}] must be a list of values, not {values!r}")
        plain = [value.item() if isinstance(value, np.generic) else value for value in found]
        return tuple(sorted(set(plain)) if all(map(is_number, plain)) else plain)


def is_number(value: Any) -> bool:
    """Whether `value` has a place on a scale, as a flag or a name has not."""
    return isinstance(value, int | float) and not isinstance(value, bool)


@dataclass(frozen=True, eq=False)
class Recipe:
    """How one method is tuned and fitted.

    Attributes
    ----------
    name, title : str
        What runs.csv and the tables call it.
    transformer : scikit-learn transformer
        With the values at which the staged search starts.
    grid : mapping
        Each parameter's values, in the order in which the parameters are searched.
    rank : {"features", "classes"} or None
        What limits ``n_components``: the features, or also the classes less one.
    pilot : Recipe or None
        A simpler method whose staged search settles the parameters that the two share.
    is_pilot : bool
        Whether other methods wait for this one's choice, so that it is worth remembering.
    solver : str or None
        The solver of the final fit, if it is not the one that searches.
    predicts : bool
        Whether its own `predict` gives its accuracy or R². Then it need not be a transformer.
    takes_tables : bool
        Whether it gets the rows as they were given, neither encoded nor scaled.
    takes_embeddings : bool
        Whether it gets rows of numbers unscaled, since scaling changes their directions.
    latex : str or None
        Its title in LaTeX, if that is not the escaped `title`.
    """

    name: str
    title: str
    transformer: Any
    grid: Grid = field(default_factory=dict)
    _: KW_ONLY
    semi_supervised: bool = False
    rank: str | None = None
    pilot: "Recipe | None" = None
    is_pilot: bool = False
    solver: str | None = None
    predicts: bool = False
    takes_tables: bool = False
    takes_embeddings: bool = False
    latex: str | None = None

    @classmethod
    def of(cls, method: Method) -> "Recipe":
        """Return the recipe for a user's method."""
        grid = {name: tuple(values) for name, values in method.grid.items()}
        fields: dict[str, Any] = vars(method) | {"grid": grid}
        return cls(**fields, title=method.name)

    @cached_property
    def digest(self) -> str:
        """A hash of all that the recipe's results depend on."""
        own = vars(self) | {"title": None, "latex": None, "pilot": self.pilot and self.pilot.digest}
        return fingerprint([own[item.name] for item in fields(self)])

    @property
    def is_certified(self) -> bool:
        """Whether the transformer is one of certmetric's, with a tolerance and warm starts."""
        return isinstance(self.transformer, MetricLearner)

    @property
    def has_metric(self) -> bool:
        return hasattr(self.transformer, "transform")

    @property
    def is_convex(self) -> bool:
        return not isinstance(self.transformer, SRLMM)

    def grid_for(self, n_rows: int, n_features: int, n_classes: int) -> Grid:
        """Return the grid, with ``n_components`` cut off at the most that the data allow."""
        if self.rank is None or "n_components" not in self.grid:
            return self.grid
        most = min(n_features, n_classes - 1 if self.rank == "classes" else n_rows)
        ranks = sorted({min(value or most, most) for value in self.grid["n_components"]})
        return {**self.grid, "n_components": tuple(ranks)}

    def start(self, grid: Grid) -> dict[str, int]:
        """Return the position in each parameter's values at which a search starts."""
        own = self.transformer.get_params()
        start = {}
        for name, values in grid.items():
            same = [i for i, value in enumerate(values) if repr(value) == repr(own[name])]
            full_rank = self.rank is not None and name == "n_components"
            start[name] = len(values) - 1 if full_rank else same[0] if same else len(values) // 2
        return start

    def build(self, params: Mapping[str, Any], seed: int) -> Any:
        """Return a new transformer with these parameters, seeded."""
        model = clone(self.transformer).set_params(**clone(dict(params), safe=False))
        unseeded = [
            name
            for name, value in model.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        return model.set_params(**dict.fromkeys(unseeded, seed))


class PrincipalLMNN(LMNN):
    """LMNN, solved on the training rows' first ``n_components`` principal axes.

    LMNN has no regulariser, so on few rows its exact optimum overfits, far below the Euclidean
    metric. Tuning the dimension gives it the control that the other methods have in their weights.
    """

    def _span(self, X: Array) -> Array | None:
        if self.n_components in (None, X.shape[1]):
            return None
        axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2]
        return np.asarray(axes[: self.n_components].T)
