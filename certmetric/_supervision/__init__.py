"""Turns labels, pairs and neighbourhoods into the pairs and triplets that objectives sum over."""

from certmetric._supervision.chunks import chunklets, split_classes
from certmetric._supervision.drawing import are_apart, draw_pairs, with_drawn_pairs
from certmetric._supervision.local_bases import discriminant_bases, neighbor_triplets
from certmetric._supervision.local_triplets import (
    local_triplets,
    nearest_in_class,
    neighbor_distance,
)
from certmetric._supervision.mining import MinedPairs, mine
from certmetric._supervision.neighbor_search import NONE
from certmetric._supervision.neighbors import (
    class_neighbors,
    farthest_in_class,
    nearest_rows,
    pair_lengths,
)
from certmetric._supervision.supervision import (
    given_pairs,
    given_quadruplets,
    hardest_triplets,
    pair_facts,
    pair_families,
)
