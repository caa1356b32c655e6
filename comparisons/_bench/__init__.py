"""The benchmarks behind `certmetric bench`. Every ratio comes from two timings of one run."""

from collections.abc import Callable, Iterator

from certmetric.comparisons._bench import (
    audit,
    cluster_scale,
    embeddings,
    first_order,
    overheads,
    peers,
    scale,
    speed,
)
from certmetric.comparisons._bench.timing import Measurement, Options

__all__ = ["BENCHMARKS", "GROUPS", "Measurement", "Options"]

BENCHMARKS: dict[str, Callable[[Options], Iterator[Measurement]]] = {
    "small": speed.small_sets,
    "isolet": speed.isolet,
    "grid": speed.warm_grid,
    "peers": peers.against_peers,
    "audit": audit.against_metric_learn,
    "lmnn": audit.lmnn,
    "split": scale.isolet_split,
    "first-fit": scale.first_fit,
    "growth": scale.growth,
    "letter": scale.letter,
    "letter-methods": scale.letter_methods,
    "rows": scale.many_rows,
    "features": scale.many_features,
    "isolet-group": scale.isolet_group,
    "composed": scale.composed,
    "mcml": embeddings.speed,
    "mcml-scale": embeddings.scale,
    "first-order": first_order.first_order,
    "threads": overheads.threads,
    "cluster": overheads.cluster,
    "cluster-scale": cluster_scale.cluster_scale,
    "million": cluster_scale.million,
    "startup": overheads.startup,
}
GROUPS = {"scale": ("letter-methods", "rows", "features", "isolet-group")}
