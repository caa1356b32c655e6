"""Do tasks in this process, in several through joblib, or on a Dask cluster."""

from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from dataclasses import dataclass
from numbers import Integral

from certmetric.comparisons._fingerprint import versions
from certmetric.comparisons._protocol import Case
from certmetric.comparisons._recipe import Recipe
from certmetric.comparisons._run import Run, Task, perform

Finished = Generator[tuple[Task, Run], None, None]

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Executor:
    """Where tasks run. That has no effect on what they find."""

    jobs: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.jobs, Integral) or not (self.jobs >= 1 or self.jobs == -1):
            raise ValueError(f"jobs must be at least 1, or -1 for all cores, not {self.jobs!r}")
        if self.scheduler is not None and self.jobs != 1:
            raise ValueError("give jobs or scheduler, not both: a cluster has its own workers")

    def run(self, tasks: Sequence[Task]) -> Finished:
        """Yield each task with its run, as they finish."""
        if self.scheduler is not None and tasks:
            yield from _on_cluster(tasks, self.scheduler)
        elif self.jobs != 1 and tasks:
            yield from _in_processes(tasks, self.jobs)
        else:
            yield from ((task, perform(task)) for task in tasks)


def _in_processes(tasks: Sequence[Task], jobs: int) -> Finished:
    from joblib import Parallel, delayed

    pool = Parallel(jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    try:
        for index, run in pool(delayed(_numbered)(*item) for item in enumerate(tasks)):
            yield tasks[index], run
    except BrokenExecutor:
        raise OSError(
            "a worker process was killed, perhaps for want of memory; try fewer jobs"
        ) from None


def _numbered(index: int, task: Task) -> tuple[int, Run]:
    return index, perform(task)


def _on_cluster(tasks: Sequence[Task], address: str) -> Finished:
    from dask import delayed
    from distributed import Client, as_completed

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"scheduler: no Dask scheduler answers at {address} ({error})") from None
    with client:
        # As part of the graph, and not scattered, the data outlive the worker that holds them.
        data = {case: delayed(case, traverse=False) for case in {task.case for task in tasks}}
        calls = [
            delayed(_remotely)(data[task.case], delayed(_Order(task, versions()), traverse=False))
            for task in tasks
        ]
        waiting = dict(zip(client.compute(calls), tasks, strict=True))
        for future in as_completed(waiting, loop=client.loop):
            try:
                run = future.result()
            except CancelledError:
                raise OSError(f"scheduler: the connection to {address} was lost") from None
            except Exception as error:  # The task killed each worker that took it.
                run = Run.failure(error)
            yield waiting[future], run


class _Order:
    """A task without its data, which all tasks of a data set share."""

    def __init__(self, task: Task, expected: dict[str, str]) -> None:
        self.key, self.split, self.illustrate = task.key, task.split, task.illustrate
        self.recipe: Recipe = task.recipe
        self.expected = expected


def _remotely(case: Case, order: _Order) -> Run:
    """Do a task on a worker, unless its code would give another result than the client's."""
    differing = [
        f"{name} {found}, not {order.expected[name]}"
        for name, found in versions().items()
        if found != order.expected[name] and name != "python"
    ]
    if differing:
        return Run.failure(RuntimeError(f"the Dask worker has {'; '.join(differing)}"))
    return perform(Task(order.key, case, order.recipe, order.split, order.illustrate))
