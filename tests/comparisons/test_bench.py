"""The benchmarks' bookkeeping. Nothing here depends on how long anything takes."""

import csv
import math
import os
import sys
from functools import partial
from pkgutil import resolve_name

import numpy as np
import pytest

from certmetric import ITML, RLMM, fast, problems
from certmetric.cli import main
from certmetric.comparisons import _bench
from certmetric.comparisons._bench import (
    audit,
    cluster_scale,
    composed,
    first_order,
    scale,
    speed,
    tables,
)
from certmetric.comparisons._bench.peers import Split
from certmetric.comparisons._bench.timing import Measurement, Options, in_new_process
from certmetric.comparisons._bench.whole_fit import whole_fit


def test_a_baseline_that_finishes_gives_a_ratio_and_one_that_is_stopped_a_floor(monkeypatch):
    def timed(solve, repeats):
        seconds = {"SCS": 6.0, "CLARABEL": 10.0}[solve.args[1]] if solve.args[1:] else 2.0
        return seconds, solve()

    monkeypatch.setattr(speed, "timed", timed)
    build = partial(problems.rlmm, *speed.training_rows("wine"))
    finished = speed.race(build, "wine", Options(600.0, None))
    assert (finished.baseline, finished.ratio, finished.at_least) == ("SCS", 3.0, False)
    for limit, enough in ((0.0, math.inf), (600.0, 0.0)):
        stopped = speed.race(build, "wine", Options(limit, None), enough=enough)
        assert stopped.at_least
        assert stopped.notes.startswith("stopped at gap")


def test_a_solve_that_stays_open_gets_no_ratio(monkeypatch):
    monkeypatch.setattr(speed, "OUR_SECONDS", 0.0)
    row = speed.race(partial(problems.rlmm, *speed.training_rows("wine")), "", Options(1.0, None))
    assert row.ratio is None
    assert row.notes.startswith("time_limit, gap")


def test_the_long_lists_have_the_length_that_is_reported():
    X, y = scale.blobs(200, 3, 1.0)
    assert len(composed._on_triplets(X, y, 700)().triplets) == 700
    assert sum(term.size for term in composed._on_pairs(X, y, 700)().sums) == 700


@pytest.mark.skipif(sys.platform not in ("linux", "darwin"), reason="has no measure of memory")
def test_memory_is_measured_in_another_process():
    pid, idle = in_new_process(os.getpid)
    assert pid != os.getpid()
    _, busy = in_new_process(partial(exec, "b'x' * 200_000_000", {}))
    assert busy - idle == pytest.approx(200, abs=20)


def test_a_benchmark_that_cannot_run_is_reported_and_the_rest_go_on(tmp_path, capsys, monkeypatch):
    row = Measurement("some work", 2.0, "SCS", 700.0, at_least=True)
    monkeypatch.setitem(_bench.BENCHMARKS, "grid", lambda options: iter([row]))
    assert main(["bench", "peers", "grid", "--out", str(tmp_path / "bench.csv")]) == 1
    printed = capsys.readouterr()
    assert "peers was not measured: the peers need --peer-python" in printed.err
    assert "at least 350" in printed.out
    with open(tmp_path / "bench.csv", encoding="utf-8-sig") as file:
        assert [line["ratio"] for line in csv.DictReader(file)] == ["at least 350"]


def test_an_unknown_benchmark_is_refused(capsys):
    assert main(["bench", "quick"]) == 2
    assert "'isolet'" in capsys.readouterr().err


@pytest.mark.parametrize("title", ["MMC", "diagonal MMC", "LFDA", "RCA"])
def test_the_audit_holds_no_normalisation_against_a_peer(title):
    split = Split.of("iris")
    best = fast.solve(audit.shared_problems(split.X, split.y)[title].build())
    rescaled = audit.their_objective(best.problem, {"factor": 0.3 * best.factor})
    assert rescaled == pytest.approx(best.objective, rel=1e-5)
    plain = np.eye(4)[: 2 if title == "LFDA" else 4]
    worse = audit.their_objective(best.problem, {"factor": plain})
    assert worse > best.objective + 0.01 * abs(best.objective)


def test_the_audit_reports_a_peer_that_was_stopped_as_a_floor():
    split = Split.of("iris")
    build = partial(problems.rca, split.X, split.y)
    row = audit.beside("RCA", build, {"seconds": 9.0, "is_stopped": True}, split)
    assert (row.at_least, row.baseline_seconds) == (True, 9.0)
    assert row.notes.endswith("it was stopped")


def test_a_first_order_row_has_a_gap_that_covers_its_true_excess():
    (row,) = first_order.against_newton(ITML(), "wine", ("admm",))
    gap, excess = (float(note.split()[-1]) for note in row.notes.split("; "))
    assert row.work == "admm, ITML, wine"
    assert -1e-6 <= excess <= gap <= 1e-3


def test_a_whole_fit_reports_what_its_own_process_found():
    X, y = scale.named_rows("iris")
    row = whole_fit("iris", RLMM(), X, y, is_cold=True)
    assert row.notes.startswith(f"optimal at {RLMM().fit(X, y).objective_:.7g}, gap")


def test_every_benchmark_names_a_function():
    for home in _bench._HOMES.values():
        assert callable(resolve_name(f"{_bench.__name__}.{home}"))


def test_a_group_runs_each_of_its_benchmarks_once(monkeypatch):
    ran = []
    for name in _bench.GROUPS["scale"]:
        monkeypatch.setitem(_bench.BENCHMARKS, name, lambda _, name=name: ran.append(name) or [])
    assert main(["bench", "rows", "scale"]) == 0
    assert ran == ["rows", "letter-methods", "features", "isolet-group"]


def test_a_cluster_leaves_no_settings_to_later_benchmarks(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)
    before = dict(os.environ)
    with cluster_scale.two_workers() as client:
        assert all(client.run(os.getenv, "MALLOC_TRIM_THRESHOLD_").values())
    assert dict(os.environ) == before


def test_a_problem_that_the_reference_refuses_keeps_our_time(monkeypatch):
    monkeypatch.setattr(speed.reference, "solve", partial(speed.reference.solve, max_size=1))
    row = speed.race(partial(problems.rlmm, *speed.training_rows("wine")), "", Options(1.0, None))
    assert row.ratio is None
    assert "no baseline: this rlmm problem is too large" in row.notes


def test_a_method_for_numbers_alone_skips_the_tables_with_classes(monkeypatch, capsys):
    monkeypatch.setitem(tables.SETS, "design", ("iris", "diabetes"))
    tables.main(["--parts", "design", "--methods", "k-NN"])
    printed = capsys.readouterr().out
    assert "| diabetes |" in printed
    assert "iris" not in printed
