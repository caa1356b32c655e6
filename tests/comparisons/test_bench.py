"""The benchmarks' bookkeeping. Nothing here depends on how long anything takes."""

import csv
import os

import numpy as np

from certmetric import problems
from certmetric.cli import main
from certmetric.comparisons import _bench
from certmetric.comparisons._bench import speed
from certmetric.comparisons._bench.timing import Measurement, Options, in_new_process


def test_a_baseline_that_finishes_gives_a_ratio_and_one_that_is_stopped_a_floor():
    problem = problems.rlmm(*speed.training_rows("wine"))
    finished = speed.race(problem, "wine", Options(600.0, None), repeats=1)
    assert finished.baseline in ("SCS", "CLARABEL")
    assert not finished.at_least
    assert finished.ratio == finished.baseline_seconds / finished.seconds
    stopped = speed.race(problem, "wine", Options(0.0, None), repeats=1)
    assert stopped.at_least
    assert stopped.notes.startswith("stopped at gap")


def test_memory_is_measured_in_another_process():
    pid, megabytes = in_new_process(os.getpid)
    assert pid != os.getpid()
    assert not np.isfinite(megabytes) or megabytes > 1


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
