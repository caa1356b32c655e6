"""Fits one peer library's model: `python peer_fit.py PEER JOB.npz RESULT.npz`.

It runs in the peers' own environment, so it imports nothing from certmetric.
"""

import json
import signal
import sys
import time
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits


class _OutOfTime(BaseException):
    """metric-learn would catch an Exception."""


def _stop(*_: object) -> None:
    raise _OutOfTime


def _fit_mlpack(job: Any) -> dict[str, Any]:
    import mlpack

    started = time.perf_counter()
    factor = mlpack.lmnn(input_=job["X"], labels=job["y"], k=3, seed=1)["output"].T
    return {"seconds": time.perf_counter() - started, "factor": factor}


def _fit_metric_learn(name: str, job: Any) -> dict[str, Any]:
    """The job's X, y and `bounds` go to `fit`. The time is CPU time. A fit that fails or is
    stopped gives no factor.
    """
    import metric_learn

    settings, result = json.loads(job["settings"].item()), dict[str, Any]()
    model = getattr(metric_learn, name)(**settings)
    if name == "SDML":
        from sklearn.covariance._graph_lasso import _graphical_lasso

        # It passes `cov_init`, which only the private function still takes.
        metric_learn.sdml.graphical_lasso = lambda *args, **kw: _graphical_lasso(*args, **kw)[:2]
    if name == "SCML":
        # It keeps only a factor, but its objective is a function of the weights.
        combine = model._components_from_basis_weights
        model._components_from_basis_weights = lambda basis, weights: combine(
            basis, result.setdefault("coef", weights)
        )
        # Its `basis` argument fails on an array, so this is how its supervised class passes one.
        model.fit = lambda triplets: model._fit(triplets, job["bases"], len(job["bases"]))
    given = [job[key] for key in ("X", "y", "bounds") if key in job]
    signal.signal(signal.SIGPROF, _stop)
    signal.setitimer(signal.ITIMER_PROF, max(float(job["time_limit"]), 1e-3))
    started = time.process_time()
    try:
        with threadpool_limits(1):
            # Its LFDA gives complex directions where the scatter is singular.
            result["factor"] = model.fit(*given).components_.real
    except _OutOfTime:
        result["is_stopped"] = True
    except (RuntimeError, ValueError) as error:
        result["error"] = str(error)
    result["seconds"] = time.process_time() - started
    signal.setitimer(signal.ITIMER_PROF, 0)
    if name == "LMNN" and "factor" in result:
        result["targets"] = model._select_targets(*given)
    return result | {"n_iter": getattr(model, "n_iter_", -1)}


if __name__ == "__main__":
    peer, asked = sys.argv[1], np.load(sys.argv[2])
    np.savez(
        sys.argv[3], **(_fit_mlpack(asked) if peer == "mlpack" else _fit_metric_learn(peer, asked))
    )
