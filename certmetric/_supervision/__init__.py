"""Turns labels, pairs and neighbourhoods into the pairs and triplets that objectives sum over."""

from certmetric._supervision.chunks import NO_CHUNK, chunklets, split_classes
from certmetric._supervision.graph import nearest_rows
from certmetric._supervision.local_triplets import (
    local_triplets,
    nearest_in_class,
    neighbor_distance,
)
from certmetric._supervision.mining import MinedPairs, mine
from certmetric._supervision.neighbors import NONE, class_neighbors
from certmetric._supervision.sources import bases_from_metrics
from certmetric._supervision.supervision import given_pairs, hardest_triplets, pair_families

__all__ = [
    "NONE",
    "NO_CHUNK",
    "MinedPairs",
    "bases_from_metrics",
    "chunklets",
    "class_neighbors",
    "given_pairs",
    "hardest_triplets",
    "local_triplets",
    "mine",
    "nearest_in_class",
    "nearest_rows",
    "neighbor_distance",
    "pair_families",
    "split_classes",
]
