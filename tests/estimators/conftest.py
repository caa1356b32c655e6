import warnings

import numpy as np
import pytest

from certmetric.estimators import ESTIMATORS


@pytest.fixture(params=list(ESTIMATORS))
def learner(request):
    """Each estimator class in turn."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "S-CDML has no pairs to mine")
        yield ESTIMATORS[request.param]


@pytest.fixture(params=[name for name, cls in ESTIMATORS.items() if cls.semi_supervised])
def semi_supervised(request):
    return ESTIMATORS[request.param]


def _draw(n, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3
    X = rng.normal(size=(n, 4))
    X[:, :2] += 5 * np.array([[0, 0], [1, 0], [0, 1]])[y]
    return X * [1e-3, 1.0, 1e3, 50.0] + [0.0, 7.0, -2e4, 100.0], y


@pytest.fixture
def data():
    """Three classes in two small columns, beside two large columns of noise."""
    return _draw(30, 0)


@pytest.fixture
def fresh():
    """More rows like `data`."""
    return _draw(90, 1)
