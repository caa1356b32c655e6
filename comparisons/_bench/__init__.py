"""The benchmarks behind `certmetric bench`. Every ratio comes from two timings of one run."""

from collections.abc import Iterator
from functools import partial
from pkgutil import resolve_name

from certmetric.comparisons._bench.timing import Measurement, Options

# Each loads when it runs, since a process whose memory is measured imports this package too.
_HOMES = {
    "small": "speed:small_sets",
    "isolet": "speed:isolet",
    "grid": "speed:warm_grid",
    "peers": "peers:against_peers",
    "audit": "audit:against_metric_learn",
    "lmnn": "audit:lmnn",
    "first-fit": "scale:first_fit",
    "growth": "scale:growth",
    "letter": "scale:letter",
    "letter-methods": "scale:letter_methods",
    "rows": "scale:many_rows",
    "features": "scale:many_features",
    "isolet-group": "scale:isolet_group",
    "composed-isolet": "composed:isolet",
    "composed-letter": "composed:letter",
    "composed-lists": "composed:long_lists",
    "gallery-wine": "gallery:wine",
    "gallery-vehicle": "gallery:vehicle",
    "gallery-isolet": "gallery:isolet",
    "mcml": "embeddings:speed",
    "mcml-scale": "embeddings:scale",
    "first-order": "first_order:first_order",
    "threads": "overheads:threads",
    "cluster": "overheads:cluster",
    "cluster-scale": "cluster_scale:cluster_scale",
    "million": "cluster_scale:million",
    "startup": "overheads:startup",
}
GROUPS = {
    "scale": ("letter-methods", "rows", "features", "isolet-group"),
    "composed": ("composed-isolet", "composed-letter", "composed-lists"),
    "gallery": ("gallery-wine", "gallery-vehicle", "gallery-isolet"),
}


def _run(home: str, options: Options) -> Iterator[Measurement]:
    yield from resolve_name(f"{__name__}.{home}")(options)


BENCHMARKS = {name: partial(_run, home) for name, home in _HOMES.items()}
