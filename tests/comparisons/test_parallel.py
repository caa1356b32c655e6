import os
import signal
import sys

import pandas as pd
import pytest
from joblib.externals.loky import get_reusable_executor
from sklearn.preprocessing import FunctionTransformer

from certmetric.cli import main
from certmetric.comparisons import Method, compare

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

METHODS = ["lda", "rlmm", "scdml"]


def fatal_once(marker):
    """Return a method that does nothing, but kills the first worker process that calls it."""
    parent = os.getpid()

    def identity(X):
        if os.getpid() != parent and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return X

    return Method("fatal", FunctionTransformer(identity))


def test_jobs_do_not_change_the_results_and_a_killed_process_is_reported(iris, untimed, tmp_path):
    try:
        parallel = compare(*iris, methods=METHODS, splits=2, jobs=2).runs
        with pytest.raises(OSError, match="worker process was killed"):
            compare(*iris, methods=[fatal_once(tmp_path / "died")], jobs=2)
    finally:
        get_reusable_executor().shutdown(kill_workers=True)
    serial = compare(*iris, methods=METHODS, splits=2).runs
    pd.testing.assert_frame_equal(untimed(parallel), untimed(serial), check_exact=True)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_the_command_runs_on_a_cluster(client, tmp_path, untimed, without_report):
    command = ["compare", "iris", "--methods", "lda", "--out"]
    address = ["--scheduler", client.scheduler.address]
    assert main([*command, str(tmp_path / "here")]) == 0
    assert main([*command, str(tmp_path / "there"), *address]) == 0
    here, there = (pd.read_csv(tmp_path / name / "runs.csv") for name in ("here", "there"))
    pd.testing.assert_frame_equal(untimed(here), untimed(there), check_exact=True)
    assert main([*command, str(tmp_path / "there"), *address, "--jobs", "2"]) == 2


def test_a_worker_with_other_code_gives_no_result(client, iris, monkeypatch):
    monkeypatch.setattr("certmetric.__version__", "99")
    with pytest.warns(UserWarning, match="the Dask worker has certmetric .*, not 99"):
        assert not compare(*iris, methods="euclidean", splits=1, client=client).complete


def test_a_cluster_that_loses_a_worker_gives_the_same_results(client, iris, untimed, tmp_path):
    methods = [*METHODS, fatal_once(tmp_path / "died")]
    remote = compare(*iris, methods=methods, splits=2, client=client).runs
    assert (tmp_path / "died").exists()
    serial = compare(*iris, methods=methods, splits=2).runs
    pd.testing.assert_frame_equal(untimed(remote), untimed(serial), check_exact=True)
