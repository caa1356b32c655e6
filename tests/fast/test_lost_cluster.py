"""A solve loses nothing with its cluster, and a comparison ends with the cause."""

import threading

import numpy as np
import pytest
from sklearn.preprocessing import FunctionTransformer

from certmetric import fast, problems
from certmetric._numerics import workers
from certmetric.comparisons import Method, compare
from certmetric.comparisons._engine import executors

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

Y = np.arange(700) % 3
X = (np.random.default_rng(0).standard_normal((700, 3)) + 2 * np.eye(3)[Y]) / 3
LOSSES = pytest.mark.parametrize(
    ("part", "cause"), [("workers", "has no workers"), ("scheduler", "scheduler was lost")]
)
# The workers are threads of this process, so their tasks can set these.
WORKING, RELEASED = threading.Event(), threading.Event()
BOTH_WORKING = threading.Barrier(3)
RAN = []


@pytest.fixture
def client():
    WORKING.clear()
    RELEASED.clear()
    settings = {"processes": False, "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        # Closing the cluster tries this long to reach a scheduler that is gone.
        dask.config.set({"distributed.comm.timeouts.connect": "2s"}),
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster, set_as_default=False, timeout=1) as client,
    ):
        yield client
        RELEASED.set()


def lose(client, part):
    cluster = client.cluster
    for worker in list(cluster.workers.values()):
        cluster.sync(worker.close, executor_wait=False)
    if part == "scheduler":
        cluster.sync(cluster.scheduler.close)


def hang(*_):
    WORKING.set()
    RELEASED.wait(60)


def lose_while_working(client, part):
    thread = threading.Thread(target=lambda: WORKING.wait(60) and lose(client, part))
    thread.start()
    return thread


def assert_same_as_here(solution):
    here = fast.solve(problems.rlmm(X, Y))
    assert (solution.status, solution.lower_bound) == ("optimal", here.lower_bound)
    np.testing.assert_array_equal(solution.factor, here.factor)


@LOSSES
def test_a_solve_outlives_a_loss_between_sweeps(client, part, cause):
    unharmed = [client]

    def harm(_):
        if unharmed:
            lose(unharmed.pop(), part)

    with pytest.warns(UserWarning, match=cause) as warned:
        assert_same_as_here(fast.solve(problems.rlmm(X, Y), client=client, callback=harm))
    assert len(warned) == 1


@LOSSES
def test_a_loss_within_a_sweep_does_not_outlast_the_time_limit(client, part, cause, monkeypatch):
    monkeypatch.setattr(workers, "_run_share", hang)
    thread = lose_while_working(client, part)
    # The workers go first, which may be noticed first.
    with pytest.warns(UserWarning, match=f"{cause}|has no workers"):
        solution = fast.solve(problems.rlmm(X, Y), client=client, time_limit=0.0)
    thread.join()
    assert solution.status == "time_limit"
    assert solution.objective == pytest.approx(solution.problem.objective(solution.matrix))


class Squares:
    """Data for the workers, which notes each block that runs."""

    def __call__(self, start):
        RAN.append(start)
        return start**2


def test_blocks_run_in_waves_and_only_the_waiting_one_is_lost_with_the_workers(client):
    RAN.clear()
    wave = 2 * workers._TASK_BLOCKS
    with workers.running_on(client=client):
        results = workers.map_blocks(workers._identity, (Squares(),), (), range(1000))
        first = [next(results) for _ in range(200)]
        client.gather([distributed.Future(key, client) for key in list(client.futures)])
        assert len(RAN) == 3 * wave
        lose(client, "workers")
        with pytest.warns(UserWarning, match="has no workers"):
            assert [*first, *results] == [start**2 for start in range(1000)]
    assert sorted(RAN) == sorted([*range(1000), *range(2 * wave, 3 * wave)])


class Waits:
    """Data for two workers, each of which stays in its first block after the first wave."""

    def __call__(self, start):
        if start >= 4 * workers._TASK_BLOCKS and not RELEASED.is_set():
            BOTH_WORKING.wait(60)
            RELEASED.wait(60)


def test_workers_keep_their_data_between_waves(client):
    client.cluster.scale(2)
    client.wait_for_workers(2)
    with workers.running_on(client=client):
        results = workers.map_blocks(workers._identity, (Waits(),), (), range(1000))
        next(results)
        BOTH_WORKING.wait(60)
        client.amm.run_once()
        assert max(map(len, client.who_has().values())) == 2


def test_data_that_is_no_longer_used_leaves_the_cluster(client):
    def count_held():
        # The client's loop answers only after it has released what it was asked to.
        client.nthreads()
        return len(client.futures)

    with workers.running_on(client=client):
        data = Squares()
        list(workers.map_blocks(workers._identity, (data,), (), range(2)))
        assert count_held() == 1
        del data
        assert count_held() == 0


def test_workers_that_join_an_empty_cluster_are_used(client):
    client.cluster.scale(0)
    client.cluster.sync(client.cluster._correct_state)

    def grow(_):
        client.cluster.scale(1)
        client.wait_for_workers(1)

    with pytest.warns(UserWarning, match="has no workers"):
        assert_same_as_here(fast.solve(problems.rlmm(X, Y), client=client, callback=grow))
    # Two tasks only carry the data.
    assert sum(worker.state.executed_count for worker in client.cluster.workers.values()) > 2


@LOSSES
def test_a_comparison_ends_with_the_cause(client, part, cause, monkeypatch):
    monkeypatch.setattr(executors, "_PATIENCE_SECONDS", 0.0 if part == "workers" else 60.0)
    thread = lose_while_working(client, part)
    with pytest.raises(OSError, match=cause):
        compare(X, Y, methods=[Method("hangs", FunctionTransformer(hang))], client=client)
    thread.join()
