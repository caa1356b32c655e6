"""What a metric on a table can do. All of it rests on plain values, so a loaded model can too."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from certmetric._numerics import Array
from certmetric._operators import soft_votes
from certmetric.estimators import _plots
from certmetric.estimators._learned import LearnedDistance
from certmetric.estimators._tables.cells import Cells, as_frame, coded
from certmetric.estimators._tables.lifting import Lift, lifted, owners
from certmetric.files import Schema, check_drift, read_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LINEAR_PART = "(linear score)"


class TableModel(LearnedDistance):
    """Maps a row with the lifted features z to (z·√w, zB): `lifted_weights_` and `directions_`."""

    date_order: str | None
    decimal: str | None
    on_drift: str

    schema_: Schema
    lifting_: list[Lift]
    lifted_weights_: Array
    directions_: Array
    feature_importances_: Array
    neighbors_: Array
    neighbor_weights_: Array

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "directions_")

    @property
    def _n_features_out(self) -> int:
        return sum(self.directions_.shape)

    @property
    def _reading(self) -> dict[str, Any]:
        return {"date_order": self.date_order, "decimal": self.decimal}

    def _embed(self, X: Any) -> Array:
        check_is_fitted(self)
        frame = as_frame(X)
        validate_data(self, frame, reset=False, skip_check_array=True)
        return self._images(self._cells(frame))

    def _cells(self, frame: pd.DataFrame) -> list[Cells]:
        _, columns = read_frame(frame, self.schema_, **self._reading)
        weights = self.feature_importances_
        check_drift(self._column_names, self.schema_, columns, weights, self.on_drift)
        return coded(self.schema_, columns)

    def _images(self, columns: Sequence[Cells]) -> Array:
        width, n_directions = self.directions_.shape
        images = lifted(self.lifting_, columns, spare=n_directions)
        images[:, width:] = images[:, :width] @ self.directions_
        images[:, :width] *= np.sqrt(self.lifted_weights_)
        return images

    def _point_differences(self, pairs: Any) -> Array:
        points, width = np.asarray(pairs, dtype=object), self.n_features_in_
        if points.shape[1:] != (2, width) or not points.size:
            raise ValueError(
                f"pairs as points must have shape (count, 2, {width}), not {points.shape}"
            )
        frame = pd.DataFrame(points.reshape(-1, width), columns=self._column_names)
        images = self._images(self._cells(frame))
        return np.asarray(images[::2] - images[1::2])

    def _training_rows(self) -> Array:
        check_is_fitted(self)
        if not hasattr(self, "neighbors_"):
            raise ValueError(
                "the model was saved without its training rows, so it predicts nothing and has no "
                "neighbours; use the output of transform"
            )
        return self.neighbors_

    def _vote(self, images: Array, ballots: Any) -> Array:
        return np.asarray(soft_votes(self.neighbors_, self.neighbor_weights_, ballots, images)[0])

    def explain_pairs(self, pairs: ArrayLike, *, X: ArrayLike | None = None) -> pd.DataFrame:
        """Return each part's share of each pair's squared distance.

        The parts are the columns, and "(linear score)": how far apart a linear model of all the
        columns puts the two rows. A pair's shares sum to 1, or are all 0 if its distance is.

        Parameters
        ----------
        pairs, X
            As for `pair_distance`.

        Returns
        -------
        data frame of shape (n_pairs, n_features + 1)
        """
        squares, width = self._differences(pairs, X) ** 2, len(self.lifted_weights_)
        parts = np.zeros((len(squares), self.n_features_in_ + 1))
        np.add.at(parts.T, owners(self.lifting_), squares[:, :width].T)
        parts[:, -1] = squares[:, width:].sum(axis=1)
        totals = parts.sum(axis=1, keepdims=True)
        shares = parts / np.where(totals > 0, totals, 1.0)
        return pd.DataFrame(shares, columns=[*self._column_names, LINEAR_PART])

    def plot_feature_weights(self, *, max_features: int = 20, ax: "Axes | None" = None) -> "Axes":
        """Draw the columns' `feature_importances_`, on `ax` or on new axes, and return them."""
        check_is_fitted(self)
        weights, unit = self.feature_importances_, "share of the squared distance"
        return _plots.feature_weights(weights, self._column_names, unit, max_features, ax)
