"""Do tasks in this process, in several through joblib, or on a Dask cluster."""

import math
from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import joblib

from certmetric._numerics import ClusterLost, awaited, count_threads
from certmetric.comparisons._engine.fingerprint import versions
from certmetric.comparisons._engine.protocol import Case
from certmetric.comparisons._engine.run import Run, Task, perform

Finished = Generator[tuple[Task, Run], None, None]

# Time for lost workers to be restarted.
_PATIENCE_SECONDS = 60.0


@dataclass(frozen=True)
class Executor:
    """Where tasks run. That has no effect on what they find."""

    jobs: int = 1
    client: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.jobs, Integral) or not (self.jobs >= 1 or self.jobs == -1):
            raise ValueError(f"jobs must be at least 1, or -1 for all cores, not {self.jobs!r}")
        if self.client is not None and self.jobs != 1:
            raise ValueError("jobs cannot be used with a Dask cluster, which has its own workers")
        if self.client is not None and not hasattr(self.client, "compute"):
            raise ValueError(f"client must be a dask.distributed.Client, not {self.client!r}")

    def run(self, tasks: Sequence[Task]) -> Finished:
        """Yield each task with its run, as they finish."""
        if self.client is not None and tasks:
            yield from _on_cluster(tasks, self.client)
        elif self.jobs != 1 and tasks:
            yield from _in_processes(tasks, self.jobs)
        else:
            yield from ((task, perform(task)) for task in tasks)


def _in_processes(tasks: Sequence[Task], jobs: int) -> Finished:
    pool = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    try:
        for index, run in pool(joblib.delayed(_numbered)(*item) for item in enumerate(tasks)):
            yield tasks[index], run
    except BrokenExecutor:
        raise OSError(
            "a worker process was killed, perhaps for want of memory; try fewer jobs"
        ) from None


def _numbered(index: int, task: Task) -> tuple[int, Run]:
    return index, perform(task)


def _on_cluster(tasks: Sequence[Task], client: Any) -> Finished:
    from dask.delayed import delayed
    from distributed import as_completed

    # A cluster that is empty at first may be waiting in a batch queue.
    patience = _PATIENCE_SECONDS if count_threads(client) else math.inf
    # As part of the graph, and not scattered, the data outlive the worker that holds them.
    data = {case: delayed(case, traverse=False) for case in {task.case for task in tasks}}
    calls = [delayed(_Order(task), traverse=False)(data[task.case]) for task in tasks]
    futures = client.compute(calls)
    waiting = dict(zip(futures, tasks, strict=True))
    completed = as_completed(futures, loop=client.loop)
    try:
        for _ in futures:
            future = awaited(client, anext(completed), patience)
            patience = _PATIENCE_SECONDS
            try:
                run = awaited(client, client.gather(future, asynchronous=True), patience)
            except ClusterLost:
                raise
            except Exception as error:  # `perform` raises nothing: the task killed its workers.
                run = Run.failure(error)
            yield waiting[future], run
    finally:
        for future in futures:
            future.release()


class _Order:
    """A task without its data, which all tasks of a data set share."""

    def __init__(self, task: Task) -> None:
        self._key, self._rest = task.key, (task.recipe, task.split, task.illustrate)
        self._expected = versions()

    def __call__(self, case: Case) -> Run:
        """Do the task, unless this worker's code may give another result than the client's."""
        differing = [
            f"{name} {found}, not {self._expected[name]}"
            for name, found in versions().items()
            if found != self._expected[name] and name != "python"
        ]
        if differing:
            return Run.failure(RuntimeError(f"the Dask worker has {'; '.join(differing)}"))
        return perform(Task(self._key, case, *self._rest))
