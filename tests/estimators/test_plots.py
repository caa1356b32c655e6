import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from certmetric import RLMM, SRLMM


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.savefig(io.BytesIO(), format="png", dpi=30)


def test_convergence_shows_the_history(data, ax):
    model = RLMM().fit(*data)
    gaps, tolerance = model.plot_convergence(ax=ax).lines
    assert gaps.get_ydata()[-1] == pytest.approx(model.gap_, abs=1e-15)
    assert tolerance.get_ydata()[0] == model.tol


def test_embedding_shows_each_class_under_its_own_name(data, ax):
    X, names = data[0], [r"$\nosuch$", "_b", None] * 10
    model = SRLMM().fit(X, names)
    model.plot_embedding(X, names, ax=ax)
    shown = [text.get_text() for text in ax.get_legend().get_texts()]
    assert shown == [r"$\nosuch$", "_b", "unlabelled"]
    np.testing.assert_allclose(ax.collections[1].get_offsets(), model.transform(X)[1::3, :2])


def test_embedding_of_the_training_rows_in_one_dimension(data, ax):
    RLMM(n_components=1).fit(*data).plot_embedding(ax=ax)
    assert [len(points.get_offsets()) for points in ax.collections] == [10, 10, 10]


def test_feature_weights_rank_the_telling_columns_first_whatever_their_units(data, ax):
    frame = pd.DataFrame(data[0], columns=[r"$\nosuch$", "b", "noise", "more noise"])
    RLMM().fit(frame, data[1]).plot_feature_weights(max_features=2, ax=ax)
    assert {label.get_text() for label in ax.get_yticklabels()} == {r"$\nosuch$", "b"}
