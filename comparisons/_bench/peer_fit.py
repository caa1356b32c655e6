"""Fits one peer library's model: `python peer_fit.py PEER JOB.npz RESULT.npz`.

It runs in the peers' own environment, so it imports nothing from certmetric.
"""

import sys
import time
from typing import Any

import numpy as np


def _fit(peer: str, job: Any) -> dict[str, Any]:
    X, y = job["X"], job["y"]
    if peer == "mlpack":
        import mlpack

        started = time.perf_counter()
        factor = mlpack.lmnn(input_=X, labels=y, k=3, seed=1)["output"].T
        return {"seconds": time.perf_counter() - started, "factor": factor}
    import metric_learn

    started = time.perf_counter()
    if peer == "lmnn":
        model = metric_learn.LMNN(random_state=0).fit(X, y)
    else:
        model = metric_learn.ITML().fit(X[job["pairs"]], job["signs"], bounds=job["bounds"])
    return {"seconds": time.perf_counter() - started, "factor": model.components_}


if __name__ == "__main__":
    np.savez(sys.argv[3], **_fit(sys.argv[1], np.load(sys.argv[2])))
