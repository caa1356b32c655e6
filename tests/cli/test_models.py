"""`fit`, `transform`, `predict` and `inspect`, as a user runs them."""

import io
import json
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import certmetric
from certmetric.estimators import ESTIMATORS

CODES = np.repeat([0, 1, 2], 6)
ROWS = (np.random.default_rng(0).normal(size=(18, 3)) + 6 * np.eye(3)[CODES]) * [1, 100, 0.01]
FRAME = pd.DataFrame(ROWS, columns=["a", "b", "c"]).assign(kind=np.array(["x", "y", "z"])[CODES])


@pytest.fixture
def run(run):
    """Run a command in a folder that holds train.csv, and return what it printed."""
    FRAME.to_csv("train.csv", index=False)
    return run


def table(printed):
    return pd.read_csv(io.StringIO(printed.out))


@pytest.mark.parametrize("method", ESTIMATORS)
def test_every_method_gives_the_model_that_python_gives(run, method):
    said = run(f"fit train.csv --method {method} --out m.npz")
    assert "read 18 rows; label: column 'kind' (3 classes); 3 features: a, b, c" in said.err
    assert said.out.splitlines()[-1].startswith(f"{method}: ")
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        expected = ESTIMATORS[method]().fit(ROWS, CODES)
    mapped = table(run("transform m.npz train.csv"))
    np.testing.assert_allclose(mapped.iloc[:, :-1], expected.transform(ROWS), rtol=1e-9, atol=1e-12)
    assert list(mapped["kind"]) == list(FRAME["kind"])
    predicted = table(run("predict m.npz train.csv"))["predicted"]
    assert list(predicted) == ["xyz"[code] for code in expected.predict(ROWS)]
    facts = json.loads(run("inspect m.npz --json").out)
    assert (facts["gap"], facts["status"]) == (expected.gap_, expected.status_)
    assert f"gap {expected.gap_:.1e}" in run("inspect m.npz").out
    assert method in run("fit --help").out


def test_options_reach_the_estimator(run):
    run(
        "fit train.csv --out m.npz --method CDML --bases 9 --cone simplex --seed 4 --scale none "
        "--tol 1e-3 --max-iter 77 --time-limit 60 --n-components 2"
    )
    given = {"bases": 9, "cone": "simplex", "random_state": 4, "scale": None, "tol": 1e-3}
    given |= {"max_iter": 77, "time_limit": 60, "n_components": 2}
    assert certmetric.load("m.npz").get_params() == certmetric.CDML(**given).get_params()


def test_cross_validation_reports_its_choice(run):
    said = run("fit train.csv --out m.npz --method rca --cv 3")
    model = certmetric.load("m.npz")
    assert f"chose ridge={model.ridge_:g}" in said.out
    assert model.cv_results_["scores"].shape[1] == 3


def test_a_fit_that_is_cut_short_says_so_and_is_saved(run):
    said = run("fit train.csv --out m.npz --method rlmm --time-limit 0")
    assert "warning: RLMM stopped with a gap of" in said.err
    assert certmetric.load("m.npz").status_ == "time_limit"


def test_progress_is_shown_only_on_a_terminal(run, monkeypatch):
    assert "iteration" not in run("fit train.csv --method rlmm --out m.npz").err
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert re.search(r"iteration \d+.*gap \d", run("fit train.csv --method rlmm --out m.npz").err)


def test_empty_labels_are_unlabelled_rows(run):
    partly = FRAME.assign(kind=(CODES - 1).astype(str))
    partly.loc[::6, "kind"] = ""
    partly.to_csv("partly.csv", index=False)
    assert "left out 3 unlabelled rows" in run("fit partly.csv --method rlmm --out m.npz").err
    assert certmetric.load("m.npz").classes_.tolist() == [-1, 0, 1]
    assert "left out" not in run("fit partly.csv --method ssmetric --out m.npz").err
    with_all_rows = certmetric.SSMetric().fit(ROWS, np.where(np.arange(18) % 6, CODES, -1))
    assert certmetric.load("m.npz").objective_ == with_all_rows.objective_
    assert "100.0%: 15 of 15 labelled rows" in run("predict m.npz partly.csv").err


def test_columns_are_matched_by_name(run):
    run("fit train.csv --out m.npz --method rca")
    FRAME[["c", "a", "b"]].assign(note="new").to_csv("new.csv", sep=";", decimal=",")
    said = run("predict m.npz new.csv --k 1")
    assert table(said).to_dict("list") == {"row": list(range(1, 19)), "predicted": list(FRAME.kind)}
    assert "left out column note" in said.err
    FRAME.drop(columns="b").to_csv("short.csv", index=False)
    assert "needs the column b" in run("predict m.npz short.csv", 2).err


@pytest.mark.parametrize("rows", [ROWS, FRAME[["a", "b", "c"]]], ids=["array", "frame"])
def test_a_model_from_python_serves_the_command_line(run, rows):
    certmetric.RCA().fit(rows, CODES.astype(float)).save("m.npz")
    FRAME.drop(columns="kind").assign(label=CODES).to_csv("new.csv", index=False)
    assert "accuracy 100.0%" in run("predict m.npz new.csv").err
    assert "0, 1, 2" in run("inspect m.npz").out


def test_dropped_rows_keep_their_numbers(run):
    run("fit train.csv --out m.npz --method rca")
    Path("new.csv").write_text("a,b,c\n1,2,3\n1,?,3\n4,5,6\n")
    for command in ("predict", "transform"):
        assert list(table(run(f"{command} m.npz new.csv --missing drop"))["row"]) == [1, 3]


def test_a_files_text_stays_text(run):
    named = FRAME.rename(columns={"a": "[red]a\x07"}).replace({"kind": {"x": "=1+1"}})
    named.to_csv("named.csv", index=False)
    assert "[red]a\\x07" in run("fit named.csv --out m.npz --method rca").err
    assert "[red]a\\x07" in run("inspect m.npz").out
    run("predict m.npz named.csv --out p.csv")
    assert Path("p.csv").read_text().splitlines()[1] == "1,'=1+1,'=1+1"


def test_a_named_data_set_is_read_like_a_file(run):
    said = run("fit iris --out m.npz --method rca --drop 1")
    assert "iris: read 150 rows; label: column 'label' (3 classes); 3 features" in said.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv --out old.csv", "absent.csv: no such file"),
        ("fit wien --out old.csv", "the data sets are wine"),
        ("fit . --out old.csv", "it is a folder"),
        ("fit train.csv", "Missing option '--out'"),
        ("fit train.csv --out train.csv", "is also an input"),
        ("fit train.csv --out absent/m.npz", "the folder absent does not exist"),
        ("fit train.csv --out old.csv --method pca", "--method must be one of"),
        ("fit train.csv --out old.csv --method rca --reg 1", "rca has no --reg"),
        ("fit train.csv --out old.csv --method rlmm --reg -1", "reg must be a positive"),
        ("fit train.csv --out old.csv --method rlmm --reg 1 --cv 3", "give only one"),
        ("fit train.csv --out old.csv --tol many", "--tol"),
        ("fit train.csv --out old.csv --label none --drop kind", "no row has a label"),
        ("predict train.csv train.csv --out old.csv", "this is no model file"),
        ("predict absent.npz train.csv --out old.csv", "absent.npz: no such file"),
        ("transform m.npz train.csv --out new.xlsx", "the output is CSV"),
        ("fitt", "No such command"),
    ],
)
def test_a_mistake_gives_one_line_and_harms_no_file(run, line, message):
    Path("old.csv").write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    said = run(line.replace("--out old.csv", "--out old.csv --force"), 2)
    [error] = [text for text in said.err.splitlines() if not text.startswith(("train.csv", "note"))]
    assert error.startswith("error: ")
    assert message in error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_cluster_gives_the_same_model(run, monkeypatch):
    distributed = pytest.importorskip("distributed")
    run("fit train.csv --method rlmm --out alone.npz")
    original, clients = certmetric.RLMM.fit, []

    def recording_fit(self, *data, client, **more):
        clients.append(client.scheduler.address)
        return original(self, *data, client=client, **more)

    monkeypatch.setattr(certmetric.RLMM, "fit", recording_fit)
    settings = {"processes": False, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with distributed.LocalCluster(n_workers=0, protocol="tcp://", **settings) as local:
        line = f"fit train.csv --method rlmm --out m.npz --scheduler {local.scheduler_address}"
        assert "has no workers" in run(line, 2).err
        local.scale(1)
        local.wait_for_workers(1)
        run(line)
        assert clients == [local.scheduler_address]
    alone, shared = certmetric.load("alone.npz"), certmetric.load("m.npz")
    np.testing.assert_array_equal(shared.components_, alone.components_)


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    said = run("fit train.csv --out m.npz --scheduler anywhere", 2)
    assert "pip install 'certmetric[dask]'" in said.err


def test_a_fit_that_stops_short_advises_options(run):
    said = run("fit train.csv --method rlmm --solver subgradient --max-iter 1 --out m.npz").err
    assert "above --tol 1e-06. " in said
    assert "Raise --max-iter or --tol, or use --solver auto." in said
    said = run("fit train.csv --method rlmm --time-limit 0 --tol 0 --out m.npz").err
    assert "The time ran out. Raise --time-limit.\n" in said


def test_further_markers_of_missing_values_can_be_named(run):
    FRAME.replace("z", "k.A.").to_csv("marked.csv", index=False)
    printed = run("fit marked.csv --method rca --out m.npz --missing-value k.A. --missing-value x1")
    assert "2 classes, 6 unlabelled rows" in printed.err
    printed = run("fit iris --method rca --out m.npz --missing-value 0.1 --missing drop")
    assert "dropped 5 rows" in printed.err


def test_a_custom_metric_can_be_inspected(run):
    certmetric.CustomMetric(certmetric.problems.rlmm).fit(ROWS, CODES).save("model.npz")
    assert re.search(r"method +custom\n.*solution +optimal", run("inspect model.npz").out, re.S)


def test_no_kept_share_is_claimed_for_a_projected_embedding(run):
    printed = run("fit train.csv --method embeddingmetric --n-components 1 --out model.npz")
    assert "of the metric" not in printed.err + run("inspect model.npz").out
    assert json.loads(run("inspect model.npz --json").out)["kept_share"] is None
