"""DCA: the directions that part chunklets most, for their spread within chunklets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from certmetric.problems import _checks
from certmetric.problems._arrays import EPS, Array, Indices, frozen, symmetric
from certmetric.problems._base import Params, Problem
from certmetric.problems._chunks import NO_CHUNK, chunklets
from certmetric.problems._points import Metric, Multipliers
from certmetric.problems._rows import Rows
from certmetric.problems._scatter import Scatter, group_means, require_square_memory, with_ridge


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DiscriminantProblem(Problem):
    """Minimise −⟨C_b, A⟩ with 0 ⪯ A ⪯ C_w⁻¹ and ⟨C_w, A⟩ = r.

    C_b is `between`, and C_w is `within`, which includes shift·I. `chunks`, shape (n_rows,),
    numbers each row's chunklet from 0, with -1 for none.
    """

    between: Scatter
    within: Scatter
    shift: float
    n_components: int
    chunks: Indices

    def value(self, point: Metric) -> float:
        return -self.between.inner(point)

    @cached_property
    def contrast(self) -> Array:
        """C_b in the coordinates where C_w = I, shape (d, d)."""
        whitener = self.within.spectrum.whitener
        return frozen(symmetric(whitener @ self.between.matrix @ whitener.T))

    def repair(self, point: Metric) -> Metric:
        point, spectrum = super().repair(point), self.within.spectrum
        whitened = point.vectors @ spectrum.root
        values, vectors = np.linalg.eigh(whitened.T @ whitened)
        # The bound's allowance covers a point that is this far out.
        slack = spectrum.distortion
        if values[-1] <= 1 + slack and abs(values.sum() / self.n_components - 1) <= slack:
            return point
        values = _project_on_capped_simplex(values, self.n_components)
        return Metric((np.sqrt(values) * vectors).T[values > 0][::-1] @ spectrum.whitener)

    def initial_point(self) -> Metric:
        return Metric(np.sqrt(self.n_components / self.n_features) * self.within.spectrum.whitener)

    def lower_bound(self, multipliers: Multipliers | None = None) -> float:
        """Return −rν − Σ [e − ν]₊ at its best ν, which is minus the sum of the r largest e.

        It needs no multipliers. The generalised eigenvalues e are first raised by their rounding
        error.
        """
        return self._least_value

    @cached_property
    def _least_value(self) -> float:
        spectrum, dim = self.within.spectrum, self.n_features
        values = np.linalg.eigvalsh(self.contrast)
        error = float(np.sum(self.between.noise / spectrum.scale**2) / spectrum.values[0])
        error += 4 * EPS * (dim + 2) * abs(values[-1])
        largest = np.maximum(values[dim - self.n_components :] + error, 0.0)
        return -float(largest.sum()) / (1 - 3 * spectrum.distortion)

    @property
    def natural_size(self) -> float:
        """tr(C_w⁻¹C_w): the objective is in units of the spread within chunklets."""
        return float(self.n_features)


def _project_on_capped_simplex(values: Array, total: int) -> Array:
    """Return the nearest point with entries in [0, 1] that sum to `total`."""
    # The level lies within 1 of the total-th largest value, so only that neighbourhood matters.
    values = np.clip(values - np.sort(values)[-total], -1.0, 1.0)
    levels = np.unique(np.concatenate([values, values - 1]))
    sums = np.array([np.clip(values - level, 0, 1).sum() for level in levels])
    return np.asarray(np.clip(values - np.interp(-total, -sums, levels), 0, 1))


def dca(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    chunks: ArrayLike | None = None,
    n_components: int | None = None,
    ridge: float = 0.1,
) -> DiscriminantProblem:
    """Build discriminative component analysis (Hoi, Liu, Lyu and Ma, 2006).

    Maximise the mean distance between the chunklets' means, over metrics of r directions in each
    of which the variance within chunklets is 1. Every chunklet counts equally, and any two are
    taken to be dissimilar.

    Parameters
    ----------
    y : array of shape (n_rows,), optional
        Class labels. Each class is one chunklet.
    n_components : int, optional
        r, at most `n_features`. By default, one less than the number of chunklets.
    X, chunks, ridge
        As for `rca`.
    """
    data = _checks.data_matrix(X)
    dim = data.shape[1]
    numbers = chunklets(y, chunks, len(data))
    points, groups = data[numbers != NO_CHUNK], numbers[numbers != NO_CHUNK]
    sizes = np.bincount(groups)
    if len(sizes) < 2:
        raise ValueError("chunks has only one chunklet; at least two are needed")
    rank = min(len(sizes) - 1, dim) if n_components is None else n_components
    params = Params(
        n_components=_checks.count("n_components", rank), ridge=_checks.nonnegative("ridge", ridge)
    )
    if rank > dim:
        raise ValueError(f"n_components is {rank}, but X has only {dim} features")
    require_square_memory("dca", dim)
    covariance = Scatter.within(points, groups, 1 / (len(sizes) * sizes))
    within, shift = with_ridge(covariance, params["ridge"], data, "the covariance within chunklets")
    return DiscriminantProblem(
        method="dca",
        params=params,
        rows=Rows.of(data),
        between=_between(points - points[0], groups),
        within=within,
        shift=shift,
        n_components=params["n_components"],
        chunks=frozen(numbers),
    )


def _between(points: Array, groups: Indices) -> Scatter:
    """Return the mean of (m_a − m_b)(m_a − m_b)ᵀ over the pairs of groups."""
    means = group_means(points, groups)
    weights = np.full(len(means), 2 / (len(means) - 1))
    deviations = means - means.mean(axis=0)
    scatter = Scatter.of(deviations, weights)
    # A mean of m rows is off by at most m·eps times the mean of their sizes. That error enters
    # each product of two deviations twice, and once squared.
    error = EPS * (np.bincount(groups).max() + len(means) + 2)
    sizes = group_means(np.abs(points), groups)
    reach = weights @ (sizes + sizes.mean(axis=0)) ** 2
    share = np.sqrt(np.max((weights @ deviations**2)[reach > 0] / reach[reach > 0], initial=0.0))
    return Scatter(scatter.matrix, scatter.noise + error * (2 * share + error) * reach)
