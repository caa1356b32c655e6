"""Compositions of every built-in part, for the property tests to draw."""

import numpy as np
from numpy.typing import ArrayLike

from certmetric import _parts as t
from certmetric._catalog import TEST_WEIGHTS, Grid
from certmetric._numerics import Array, Indices, checks
from certmetric._operators import Rows
from certmetric.problems import Problem, compose

_ENTRYWISE = ("hinge", "squared_hinge", "logistic", "squared", "absolute", "huber", "exponential")
_JOINT = ("maximum", "top_k", "log_sum_exp")
_MATRIX_DOMAINS = ("psd", "capped", "diagonal", "psd=", "diagonal=")

# The values that tests draw for the parameters of `random_composition`, simplest first.
COMPOSITION_PARAMETERS: Grid = {
    "near": (*_ENTRYWISE, "linear", "softmax", "slack_divergence"),
    "far": (*_ENTRYWISE, "negative_root", "slack_divergence"),
    "tuples": (None, *_ENTRYWISE, "root_hinge", *_JOINT),
    "regularisers": (
        *("frobenius", "trace", "l1", "logdet", "frobenius-prior", "logdet-prior"),
        *("frobenius+trace", "frobenius+l1", "logdet+l1", "frobenius+logdet-prior"),
        *("", "inner", "frobenius+inner", "logdet+inner", "group_l1", "group_l1+frobenius"),
    ),
    "extras": ("", "", "", "scalar", "metric", "constraints", "scalar+metric+constraints"),
    "domain": (*_MATRIX_DOMAINS, "simplex", "simplex-", "free", "free-", "cone", "cone-"),
    "reg": TEST_WEIGHTS[:5],
    "weight": TEST_WEIGHTS[:5],
    "random_state": (0, 1, 2, 3),
}


def random_composition(
    X: ArrayLike,
    y: ArrayLike,
    *,
    near: str = "hinge",
    far: str = "hinge",
    tuples: str | None = None,
    regularisers: str = "frobenius",
    domain: str = "psd",
    extras: str = "",
    reg: float = 1.0,
    weight: float = 1.0,
    random_state: int = 0,
) -> Problem:
    """Compose a loss on the pairs within classes, one on those across, and one on random tuples.

    `regularisers` are joined by "+". `domain` is "psd", "capped" or "diagonal"; the first or last
    with "=" for a fixed trace; or a cone of bases, whose sum is free if its name ends in "-".
    `extras` joins any of "scalar", "metric" and "constraints". The problem may have no minimiser.
    """
    rng, (n, d) = np.random.default_rng(random_state), np.shape(X)
    X, terms = np.asarray(X, dtype=np.float64), list[t.Term | t.Regulariser]()
    within, across = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    # Where the domain fixes A's size, the exponential of a huge distance would be no float.
    unit = max(1.0, float(np.sum(np.ptp(X, axis=0) ** 2)) / 16)
    losses = {name: getattr(t, name) for name in _ENTRYWISE}
    losses["exponential"] = lambda z, weight=1.0: t.exponential(z * (1 / unit), weight)
    shifted = within - 0.5
    if "scalar" in extras and len(within):
        shifted = within - t.scalar("b", 0.25, 2)
        terms.append(t.hinge(t.scalar("b", 0.25, 2) + 1 - across.mean()))
    if "metric" in extras:
        other = t.metric("other", (t.psd(), t.diagonal(), t.psd(trace=1.0))[random_state % 3])
        terms.append(t.hinge(1.5 - across - t.distance(t.other_class(y), metric=other), 0.5))
        terms.append((t.trace, t.frobenius)[random_state % 2](reg, metric=other))
    if near == "softmax":
        terms += [t.softmax(y)] if len(within) else []
    elif near in ("linear", "slack_divergence"):
        terms.append(t.linear(within) if near == "linear" else t.slack_divergence(within, 0.5))
    else:
        terms.append(losses[near](shifted))
    if far in losses or not len(pairs := _unequal(X, t.other_class(y).listed())):
        terms.append(losses.get(far, t.hinge)(1.5 - across, weight=weight))
    else:
        z, is_root = t.distance(pairs), far == "negative_root"
        terms.append(
            t.negative_root(z, weight) if is_root else t.slack_divergence(-z, -1.5, weight)
        )
    if tuples is not None:
        a, b, c, e = rng.integers(n, size=(4, n))
        nearer, farther = np.c_[a, b], np.c_[a if random_state % 2 else e, c]
        weights = np.asarray(rng.uniform(0.5, 2, size=n))
        z = 1 + t.distance(nearer) - (1 + random_state // 2) * t.distance(farther)
        if tuples in losses:
            terms.append(losses[tuples](z, weights))
        elif tuples in _JOINT:
            terms.append(t.top_k(z, (n + 2) // 3) if tuples == "top_k" else getattr(t, tuples)(z))
        elif count := len(farther := _unequal(X, farther)):
            ends = t.distance(nearer[:count]), t.distance(farther)
            terms.append(t.root_hinge(*ends, weight=weights[:count]))
    terms += (_regulariser(name, reg, rng, d) for name in regularisers.split("+") if name)
    own = _domain(domain, rng, d)
    limits = _constraints(X, y, own) if "constraints" in extras else []
    return compose(X, terms, domain=own, constraints=limits)


def _constraints(X: Array, y: ArrayLike, domain: t.Domain) -> list[t.Constraint]:
    """Cap each pair within a class, and floor the mean across, so that the centre is inside."""
    A = domain.repair(domain.centre(Rows.of(X))).matrix
    near, far = t.same_class(y), t.other_class(y)
    within, across = (
        np.sum((delta := X[pairs[:, 0]] - X[pairs[:, 1]]) @ A * delta, axis=1)
        for pairs in (near.listed(), far.listed())
    )
    room = 0.1 * np.abs(np.append(within, across)).mean() or 0.1
    floor = t.distance(far).mean() >= across.mean() - room
    return [floor, t.distance(near) <= within.max() + room] if len(near) else [floor]


def _unequal(X: Array, pairs: Indices) -> Indices:
    """A root or a logarithm cannot take a distance that is always 0."""
    return np.asarray(pairs[np.any(X[pairs[:, 0]] != X[pairs[:, 1]], axis=1)])


def _regulariser(name: str, reg: float, rng: np.random.Generator, dim: int) -> t.Regulariser:
    kinds = ("frobenius", "logdet", "trace", "l1", "group_l1", "inner")
    kind = checks.one_of("regularisers", name.removesuffix("-prior"), kinds)
    if kind == "inner":
        # It may be indefinite.
        return t.inner(reg * (_prior(rng, dim) - 0.3 * np.eye(dim)))
    regulariser: t.Regulariser = getattr(t, kind)(
        reg, *([_prior(rng, dim)] if kind != name else [])
    )
    return regulariser


def _prior(rng: np.random.Generator, dim: int) -> Array:
    root = rng.standard_normal((dim, dim))
    return np.asarray(root @ root.T / dim + 0.2 * np.eye(dim))


def _domain(name: str, rng: np.random.Generator, dim: int) -> t.Domain:
    if name in ("psd", "capped"):
        return t.psd(max_trace=0.5 * dim if name == "capped" else None)
    if name in ("diagonal", "diagonal="):
        return t.diagonal(total=1.0 if name.endswith("=") else None)
    if name == "psd=":
        return t.psd(trace=0.75 * dim)
    vectors = rng.standard_normal((dim + int(rng.integers(8)), dim))
    total = None if name.endswith("-") else (1.0, 0.75)[rng.integers(2)]
    return t.bases(vectors, cone=name.rstrip("-").replace("cone", "psd"), total=total)
