import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from certmetric.comparisons._engine.scores import SCORES, Part, score_named


def part(places, codes):
    return Part(np.array(places, dtype=float)[:, None], np.array(codes))


def test_accuracy_counts_the_votes_of_k_neighbours():
    known, held_out = part([0, 1, 1.1, 9], [0, 1, 1, 0]), part([0.1, 8], [0, 0])
    assert SCORES["accuracy"].compute(known, held_out, 1, 0) == 1
    assert SCORES["accuracy"].compute(known, held_out, 3, 0) == 0


def test_clustering_is_scored_against_the_classes():
    places = [0, 0.1, 5, 5.1]
    assert SCORES["ari"].compute(None, part(places, [0, 0, 1, 1]), 1, 0) == 1
    assert SCORES["ari"].compute(None, part(places, [0, 1, 0, 1]), 1, 0) == pytest.approx(-0.5)


def test_retrieval_matches_a_plain_loop_with_ties_and_a_lone_row():
    rng = np.random.default_rng(0)
    X, codes = rng.integers(6, size=(270, 2)).astype(float), np.append(rng.integers(3, size=269), 3)
    precisions = [
        average_precision_score(
            np.delete(codes, i) == codes[i], -((np.delete(X, i, axis=0) - X[i]) ** 2).sum(axis=1)
        )
        for i in range(269)
    ]
    assert SCORES["map"].compute(None, Part(X, codes), 1, 0) == pytest.approx(np.mean(precisions))


def test_map_at_r_and_recall_by_hand(monkeypatch):
    monkeypatch.setattr("certmetric.comparisons._engine.scores._RANKS_PER_BLOCK", 3)
    known = part([0, 1, 2, 3, 4], [0, 1, 0, 1, 0])
    # The first query finds hit, miss, hit; the second miss, hit; the third has nothing to find.
    queries = part([0, 4, 2], [0, 1, 2])
    expected = ((1 + 2 / 3) / 3 + (1 / 2) / 2) / 2
    assert SCORES["map@r"].compute(known, queries, 1, 0) == pytest.approx(expected)
    assert SCORES["recall@k"].compute(known, queries, 1, 0) == 0.5
    assert score_named("recall@2").compute(known, queries, 1, 0) == 1
