"""The benchmarks behind `certmetric bench`. Every ratio comes from two timings of one run."""

from collections.abc import Callable, Iterator

from certmetric.comparisons._bench import (
    audit,
    embeddings,
    first_order,
    overheads,
    peers,
    scale,
    speed,
)
from certmetric.comparisons._bench.timing import Measurement, Options

__all__ = ["BENCHMARKS", "Measurement", "Options"]

BENCHMARKS: dict[str, Callable[[Options], Iterator[Measurement]]] = {
    "small": speed.small_sets,
    "isolet": speed.isolet,
    "grid": speed.warm_grid,
    "peers": peers.against_peers,
    "audit": audit.against_metric_learn,
    "letter": scale.letter,
    "scale": scale.large_fits,
    "composed": scale.composed,
    "mcml": embeddings.speed,
    "mcml-scale": embeddings.scale,
    "first-order": first_order.first_order,
    "threads": overheads.threads,
    "cluster": overheads.cluster,
    "startup": overheads.startup,
}
