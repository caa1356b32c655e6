"""Saved models: round trips and faulty files."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold

import certmetric
from certmetric.estimators import ESTIMATORS

VERSION_1 = Path(__file__).parents[1] / "frozen/0.1.0/models/cli-rlmm.npz"
CODES = np.repeat([0, 1, 2], 6)
ROWS = np.random.default_rng(0).normal(size=(18, 3)) + 3 * np.eye(3)[CODES]
FRAME = pd.DataFrame(ROWS, columns=["a", "b", "c"])


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(model):
        model.save(tmp_path / "model")
        return certmetric.load(tmp_path / "model")

    return save_and_load


def assert_same_state(loaded, model):
    assert type(loaded) is type(model)
    apart = ("problem_", "solution_", "_coordinates")
    state = {k: v for k, v in vars(model).items() if k not in apart}
    np.testing.assert_equal(vars(loaded), state)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", ESTIMATORS)
def test_every_estimator_comes_back_the_same(reloaded, method):
    model = ESTIMATORS[method]().fit(FRAME, CODES)
    loaded = reloaded(model)
    assert_same_state(loaded, model)
    np.testing.assert_array_equal(loaded.transform(FRAME), model.transform(FRAME))
    np.testing.assert_array_equal(loaded.predict(FRAME), model.predict(FRAME))
    np.testing.assert_array_equal(clone(loaded).fit(FRAME, CODES).components_, model.components_)


@pytest.mark.parametrize(
    "model",
    [
        certmetric.RLMM(reg=[0.1, 10.0], cv=2, n_components=np.int64(2)),
        certmetric.RCA(ridge=np.array([0.1, 1.0]), scale=None),
        certmetric.ITML(prior=2 * np.eye(3), bounds=(0.5, 2.0)),
        certmetric.CDML(bases=ROWS),
    ],
    ids=lambda model: type(model).__name__,
)
def test_parameters_of_every_kind_are_kept(reloaded, model):
    assert_same_state(reloaded(model.fit(ROWS, CODES)), model)


@pytest.mark.parametrize(
    "classes",
    [["é", "b", "=c"], np.array(["é", "b", "=c"]), np.array([3.0, 1, 2]), [True, False, False]],
)
def test_labels_keep_their_type(reloaded, classes):
    model = certmetric.RCA().fit(ROWS, pd.Series([classes[code] for code in CODES]))
    predicted = reloaded(model).predict(ROWS)
    assert predicted.dtype == model.predict(ROWS).dtype
    np.testing.assert_array_equal(predicted, model.predict(ROWS))


def test_local_rlmm_on_wide_rows_with_cross_validation(reloaded):
    wide = np.random.default_rng(1).normal(size=(18, 25)) + CODES[:, None]
    model = certmetric.LocalRLMM(reg=[3.0, 30.0], cv=2, n_rounds=1).fit(wide, CODES)
    assert_same_state(reloaded(model), model)


def test_an_infinite_gap_is_kept(reloaded):
    model = certmetric.RCA().fit(ROWS, CODES)
    model.lower_bound_, model.gap_ = -np.inf, np.inf
    assert_same_state(reloaded(model), model)


def test_a_threshold_for_pairs_is_kept(reloaded):
    pairs = ROWS[[[0, 1], [6, 7], [0, 6], [7, 13]]]
    model = certmetric.RLMM().fit(pairs, [True, True, False, False])
    assert reloaded(model).predict(pairs).tolist() == [True, True, False, False]


def test_a_splitter_is_left_out_with_a_warning(reloaded):
    model = certmetric.RCA(ridge="cv", cv=KFold(2, shuffle=True, random_state=0)).fit(ROWS, CODES)
    with pytest.warns(UserWarning, match="cv is a splitter"):
        assert reloaded(model).ridge_ == model.ridge_


def weighted_lmnn(X, y, weight):
    return certmetric.problems.lmnn(X, y, push_weight=weight(y))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (certmetric.ITML(random_state=np.random.RandomState(1)), "random_state"),
        (certmetric.LocalRLMM(random_state=np.random.default_rng(1)), "random_state"),
        (certmetric.TableMetric(random_state=np.random.default_rng(1)), "random_state"),
        (certmetric.CustomMetric(weighted_lmnn, params={"weight": lambda y: 0.3}), "params"),
    ],
)
def test_a_parameter_that_no_file_holds_does_not_stop_the_save(reloaded, model, name):
    model.fit(ROWS, CODES)
    with pytest.warns(UserWarning, match=f"{name} is or contains a Python object") as warned:
        loaded = reloaded(model)
    assert warned[0].filename == __file__
    assert getattr(loaded, name) == getattr(type(model)(), name)
    np.testing.assert_array_equal(loaded.transform(ROWS), model.transform(ROWS))


def test_what_cannot_be_saved_leaves_the_old_file(tmp_path):
    (tmp_path / "model").write_text("old")
    model = certmetric.RCA().fit(ROWS, [pd.Timestamp(2020 + code, 1, 1) for code in CODES])
    with pytest.raises(ValueError, match=r"cannot save classes_.*Timestamp"):
        model.save(tmp_path / "model")
    assert (tmp_path / "model").read_text() == "old"


def test_a_later_release_reads_an_earlier_version(monkeypatch):
    monkeypatch.setattr("certmetric.estimators._storage.VERSION", 7)
    assert certmetric.load(VERSION_1).reg_ == 10.0


def altered(tmp_path, header=(), **arrays):
    with np.load(VERSION_1) as archive:
        stored = dict(archive)
    text = json.dumps(json.loads(stored["header"].item()) | dict(header))
    stored |= {"header": np.array(text)} | arrays
    np.savez(tmp_path / "m.npz", **{k: v for k, v in stored.items() if v is not None})
    return tmp_path / "m.npz"


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [
        (
            {"version": 99, "written_by": "9.1"},
            {},
            "certmetric 9.1 with format version 99.*upgrade",
        ),
        ({"method": "novel"}, {}, "the method 'novel'.*upgrade"),
        ({"parameters": {"novel": 1}}, {}, "the parameter 'novel'.*upgrade"),
        ({"format": "certmetric proof"}, {}, "no model file.*certmetric proof"),
        ({"version": "one"}, {}, "damaged"),
        ({"fitted": []}, {}, "damaged"),
        ({"parameters": None}, {}, "damaged"),
        ({}, {"components_": None}, "damaged.*components_"),
        ({}, {"components_": np.ones((2, 4))}, "damaged.*components_"),
        ({}, {"components_": np.full((2, 3), np.nan)}, "damaged.*components_"),
        ({}, {"neighbor_codes_": np.full(24, 3)}, "damaged.*neighbor_codes_"),
        ({}, {"components_": np.array([None])}, "never unpickled"),
    ],
)
def test_a_newer_or_altered_file_gets_a_clear_message(tmp_path, header, arrays, message):
    with pytest.raises(ValueError, match=f"m.npz: .*{message}"):
        certmetric.load(altered(tmp_path, header, **arrays))


def test_a_damaged_file_is_refused_or_loads_unchanged(tmp_path):
    content, original = VERSION_1.read_bytes(), certmetric.load(VERSION_1)
    for at in range(0, len(content), 29):
        (tmp_path / "cut").write_bytes(content[:at])
        with pytest.raises(ValueError, match=r"damaged|empty"):
            certmetric.load(tmp_path / "cut")
        (tmp_path / "m").write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        with contextlib.suppress(ValueError):
            assert_same_state(certmetric.load(tmp_path / "m"), original)
