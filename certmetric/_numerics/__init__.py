"""Arrays, input checks, compilation, memory and workers: what knows nothing of metrics."""

from certmetric._numerics import checks
from certmetric._numerics.arrays import (
    EPS,
    Array,
    Indices,
    Mask,
    accurate_product,
    frozen,
    positive_factor,
    project_on_simplex,
    symmetric,
)
from certmetric._numerics.checks import UNLABELED
from certmetric._numerics.cluster import ClusterLost, awaited, count_threads
from certmetric._numerics.compiled import compiled
from certmetric._numerics.enclosure import TINY, Enclosure
from certmetric._numerics.linear import Table, eigh, gram, positive_solver, product
from certmetric._numerics.memory import require_memory
from certmetric._numerics.rational import Exact, independent, onto_null_space
from certmetric._numerics.workers import (
    map_blocks,
    map_threads,
    running_on,
    serial_blas,
    thread_pools,
)
