"""Takes a user's rows and metrics to the coordinates of the problem that an estimator solved."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import null_space
from sklearn.utils.validation import check_is_fitted

from certmetric._numerics import Array, checks
from certmetric.estimators import _inputs
from certmetric.estimators._scaling import Scaling


class Coordinates:
    """A difference δ of the user's rows is δ·diag(f)·T in the problem.

    f is the scaling's factor. T has shape (d, k), and for most methods is the identity.
    """

    def __init__(self, model: Any) -> None:
        check_is_fitted(model)
        if not (hasattr(model, "solution_") and hasattr(model, "_coordinates")):
            raise ValueError(
                "a model file, or a pickle of an earlier release, does not hold the problem with "
                "its coordinates; fit the model again"
            )
        self.model, self.solution = model, model.solution_
        self.scaling = Scaling(model.scale_offset_, model.scale_factor_)
        self.origin, self.axes = model._coordinates["origin"], model._coordinates["axes"]
        is_narrow = (model.n_components or np.inf) < model.n_features_in_
        self.is_cut = model._cuts_solution and is_narrow

    def rows(self, X: ArrayLike) -> Array:
        """Return rows in the user's units as the problem would have them, shape (n, k)."""
        scaled = self.scaling.apply(self.model._normalized(_inputs.read_rows(self.model, X)))
        if self.axes is None:
            return np.asarray(scaled)
        return np.asarray(self.solution.problem.X[0] + (scaled - self.origin) @ self.axes)

    def voters(self) -> Array:
        """Return the problem's rows that stand for the model's labelled training rows."""
        labeled, known = self.model.is_labeled_, self.model.neighbors_
        rows = self.solution.problem.X[: len(labeled)]
        if len(rows) == len(labeled):
            rows, slack = rows[labeled], 1e-6 * np.abs(known).max(initial=0.0)
            lengths = np.linalg.norm((rows - rows[0]) @ self.solution.factor.T, axis=1)
            if np.allclose(lengths, np.linalg.norm(known - known[0], axis=1), 1e-6, slack):
                return np.asarray(rows)
        raise ValueError("the objective was not posed on the training rows, in their order")

    def point(
        self, matrix: ArrayLike | None, coef: ArrayLike | None, factor: ArrayLike | None
    ) -> tuple[ArrayLike | None, ...]:
        """Convert the one that is given, or else the model's own. Coefficients have no unit."""
        solution, size = self.solution, self.model.n_features_in_
        if matrix is None and coef is None and factor is None:
            if solution.coef is not None or not self.is_cut:
                return None, solution.coef, solution.factor if solution.coef is None else None
            factor = self.model.components_
        if matrix is not None:
            matrix, unseen = checks.square_matrix("matrix", matrix, size), self._unseen()
            matrix = self._converted(self._converted(matrix).T).T + unseen.T @ unseen
        if factor is not None:
            factor = checks.finite_array("factor", factor, ndim=2)
            if factor.shape[1] != size:
                raise ValueError(f"factor must have {size} columns, not {factor.shape[1]}")
            factor = np.vstack([self._converted(factor), self._unseen()])
        return matrix, coef, factor

    def values(self, given: Any) -> Any:
        """Convert the further matrices that are given. The rest is the model's own."""
        values, size = dict(self.solution.values), self.model.n_features_in_
        for name, value in dict(given or {}).items():
            if np.ndim(value) == 2:
                value = self._converted(self._converted(checks.square_matrix(name, value, size)).T)
            values[name] = value
        return values

    def _converted(self, factor: Array) -> Array:
        """Return L·diag(1/f)·T⁺ᵀ, shape (r, k), which gives the problem's rows L's distances."""
        f = self.scaling.factor
        scaled = np.divide(factor, f, out=np.zeros(factor.shape), where=f != 0)
        return np.asarray(scaled if self.axes is None else scaled @ np.linalg.pinv(self.axes).T)

    def _unseen(self) -> Array:
        """Return the solution's factor on the constant columns, where a user's metric is void."""
        is_constant, factor = self.scaling.factor == 0, self.solution.factor
        if not is_constant.any():
            return np.empty((0, factor.shape[1]))
        if self.axes is None:
            return np.asarray(factor * is_constant)
        null = null_space(self._converted(np.diag(self.scaling.factor)))
        return np.asarray(factor @ null @ null.T)
