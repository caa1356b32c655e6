"""Times one fit by any release of certmetric: `python release_fit.py DATA.npz JOB_AS_JSON`.

It uses only the public API that every release has, and answers with one line of JSON.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# A fit is repeated, up to three times, until this much time has gone.
_ENOUGH_SECONDS = 4.0


def peak_megabytes() -> float:
    """Return the most memory that this process has held."""
    if sys.platform == "linux":
        # Here getrusage would count the parent's memory too.
        status = Path("/proc/self/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return float("nan")


def _solver(method: str, params: dict[str, Any]) -> Callable[[Any, Any], Any]:
    import certmetric

    if method.islower():
        build, solve = getattr(certmetric.problems, method), certmetric.fast.solve
        return lambda X, y: solve(build(X, y, **params))
    estimator = getattr(certmetric, method)
    return lambda X, y: estimator(**params).fit(X, y).solution_


def _load_kernels() -> None:
    from certmetric import LMNN, RLMM, LocalRLMM

    y = np.arange(600) % 3
    X = np.random.default_rng(0).standard_normal((600, 3)) + 2 * np.eye(3)[y]
    for estimator in (RLMM, LMNN, LocalRLMM):
        estimator().fit(X, y)


def _answer(seconds: float, outcome: str, is_stopped: bool) -> None:
    notes = f"{outcome}; peak {peak_megabytes():,.0f} MB"
    print(json.dumps([seconds, notes, is_stopped]), flush=True)
    # Nothing else would end a fit whose threads are in a kernel.
    os._exit(0)


def _time(X: Any, y: Any, job: dict[str, Any]) -> None:
    from numba.core import event

    solve, compiling = _solver(job["method"], job["params"]), event.TimingListener()
    if not job["is_cold"]:
        _load_kernels()
        event.register("numba:compiler_lock", compiling)

    def clock() -> float:
        """Stand still for the kernels that only this fit loads or compiles."""
        return time.perf_counter() - float(compiling.duration if compiling.done else 0.0)

    # Without a limit the timer waits for ever.
    stop = threading.Timer(job["time_limit"], lambda: _answer(clock() - started, "stopped", True))
    stop.daemon, started = True, clock()
    stop.start()
    solution = solve(X, y)
    runs = [clock() - started]
    stop.cancel()
    while not job["is_cold"] and len(runs) < 3 and sum(runs) < _ENOUGH_SECONDS:
        started = clock()
        solve(X, y)
        runs.append(clock() - started)
    is_step = solution.step_gap is not None
    gap = f"step gap {solution.step_gap:.1e}" if is_step else f"gap {solution.gap:.1e}"
    _answer(min(runs), f"{solution.status} at {solution.objective:.7g}, {gap}", False)


if __name__ == "__main__":
    data, asked = np.load(sys.argv[1]), json.loads(sys.argv[2])
    sys.path[:0] = asked["path"]
    _time(data["X"], data["y"], asked)
