"""LMNN as comparisons run it."""

import numpy as np

from certmetric._numerics import Array
from certmetric.estimators import LMNN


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
