"""Runs one fit by this release and by an earlier one, each in a fresh process."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from certmetric._numerics import Array, Indices
from certmetric.comparisons._bench import release_fit
from certmetric.comparisons._bench.timing import Measurement, Options


class Job(NamedTuple):
    """`method` names an estimator or, in lower case, a problem. A cold job compiles its kernels."""

    method: str
    params: dict[str, Any]
    X: Array
    y: Indices
    is_cold: bool = False


class _Run(NamedTuple):
    seconds: float
    notes: str
    is_stopped: bool


def beside_release(work: str, job: Job, options: Options) -> Measurement:
    """Only the earlier release is held to the time limit. Its notes follow ours, after a bar."""
    ours = _run(job, None, None)
    if options.released is None:
        return Measurement(work, ours.seconds, notes=ours.notes)
    theirs = _run(job, options.released, options.time_limit)
    notes = f"{ours.notes} | {theirs.notes}"
    return Measurement(work, ours.seconds, "the release", theirs.seconds, theirs.is_stopped, notes)


def _run(job: Job, checkout: Path | None, time_limit: float | None) -> _Run:
    asked = {
        "method": job.method,
        "params": job.params,
        "is_cold": job.is_cold,
        "time_limit": time_limit,
        "path": [] if checkout is None else [str(checkout.resolve())],
    }
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data.npz")
        np.savez(data, X=job.X, y=job.y)
        run = subprocess.run(
            [sys.executable, "-P", release_fit.__file__, data, json.dumps(asked)],
            env=os.environ | ({"NUMBA_CACHE_DIR": folder} if job.is_cold else {}),
            capture_output=True,
            text=True,
        )
    if run.returncode:
        last_line = (run.stderr.strip().splitlines() or ["no message"])[-1]
        raise ValueError(f"{checkout or 'this release'} could not fit {job.method}: {last_line}")
    return _Run(*json.loads(run.stdout.splitlines()[-1]))
