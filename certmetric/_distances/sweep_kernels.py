"""Fused kernels that visit every hinge of one block of rows, tile by tile, and store none.

Each takes `left` and `right`, shape (n, r + 2), with d(i, j) = leftᵢ·rightⱼ to within
errorsᵢ + errorsⱼ, and `scratch` with room for three tiles and n numbers. It returns

- the loss, as Σ r over the hinges that may be on, given their errors;
- with α = clip((r − cutoff)·slope, 0, 1): Σ αa, Σ αG, the mass that scales its rounding, and Σ α;
- the codes of a sample that holds a hinge if max(min(r, ceiling)², floor)·u < reach. Here
  u = (saltᵢ xor saltⱼ) / 2³¹ is uniform, and independent between any two hinges. The sample stops
  growing at `capacity`;
- the loss again, and the sum of those hinges' errors.
"""

import numpy as np
from numpy.typing import NDArray

from certmetric._numerics import Array, Indices, compiled

Salts = NDArray[np.int32]
BlockSums = tuple[float, float, Array, float, float, Indices, float, float]

SALT_RANGE = 2**31
_SCATTER_ROWS = 256


@compiled(reorder=True)
def pair_block(
    left: Array,
    right: Array,
    errors: Array,
    sign_left: Array,
    sign_right: Array,
    labels: Array,
    sign_limit: float,
    margin: float,
    coords: Array,
    squared_norms: Array,
    salts: Salts,
    first: int,
    last: int,
    tile: int,
    scratch: Array,
    cutoff: float,
    slope: float,
    ceiling: float,
    floor: float,
    reach: float,
    capacity: int,
    with_scatter: bool,
) -> BlockSums:
    """Sweep r = margin − y(1 − d) over the pairs first ≤ i < last, i < j. A pair's code is i·n + j.

    With `labels`, y = +1 where they agree. Without, y = +1 where sign_leftᵢ·sign_rightⱼ is at most
    `sign_limit`.
    """
    n, height = len(left), last - first
    distances, weights, deciders, degree = _buffers(scratch, height * tile, n)
    pulled = np.zeros((height, coords.shape[1]))
    codes, found = np.empty(64, np.int64), 0
    loss, offset, mass, reach = 0.0, 0.0, 0.0, reach * SALT_RANGE
    n_on, doubt, by_label = 0.0, 0.0, len(labels) > 0
    for start in range(first, n, tile):
        stop = min(start + tile, n)
        tile_error = _largest(errors[start:stop])
        D = _product(left[first:last], right[start:stop], distances)
        S = D if by_label else _product(sign_left[first:last], sign_right[start:stop], deciders)
        W = weights[: D.size].reshape(D.shape)
        for i in range(first, last):
            skip = min(max(i + 1 - start, 0), stop - start)
            base = start + skip
            d, y = D[i - first, skip:], W[i - first, skip:]
            for j in range(skip):
                W[i - first, j] = 0.0
            if by_label:
                others, own = labels[base:stop], labels[i]
                for j in range(len(d)):
                    y[j] = 1.0 if others[j] == own else -1.0
            else:
                decider = S[i - first, skip:]
                for j in range(len(d)):
                    y[j] = 1.0 if decider[j] <= sign_limit else -1.0
            salt, own_salt = salts[base:stop], salts[i]
            norms, degrees = squared_norms[base:stop], degree[base:stop]
            row_loss, on_count, signed_count, row_mass, sampled = 0.0, 0.0, 0.0, 0.0, 0
            error, live = errors[i] + tile_error, 0
            for j in range(len(d)):
                r = margin - y[j] * (1.0 - d[j])
                on = _ramp(r, cutoff, slope)
                d[j] = _key(r, ceiling, floor) * np.int32(salt[j] ^ own_salt)
                y[j] *= on
                row_loss += r if r > -error else 0.0
                live += r > -error
                on_count += on
                signed_count += y[j]
                row_mass += on * norms[j]
                sampled += d[j] < reach
            for j in range(len(d)):
                degrees[j] += y[j]
            degree[i] += signed_count
            loss += row_loss
            doubt += live * error
            n_on += on_count
            offset += margin * on_count - signed_count
            mass += row_mass + on_count * squared_norms[i]
            if sampled and found < capacity:
                codes, found = _collect(d, reach, i * n + base, codes, found)
        if with_scatter:
            pulled += np.dot(W, coords[start:stop])
    scatter = _scatter(coords, degree, pulled, first, first if with_scatter else n)
    return loss, offset, scatter, mass, n_on, codes[:found], loss, doubt


@compiled(reorder=True)
def impostor_block(
    left: Array,
    right: Array,
    errors: Array,
    labels: Array,
    groups: Array,
    targets: Indices,
    coords: Array,
    squared_norms: Array,
    salts: Salts,
    first: int,
    last: int,
    tile: int,
    scratch: Array,
    cutoff: float,
    slope: float,
    ceiling: float,
    floor: float,
    reach: float,
    capacity: int,
    with_scatter: bool,
) -> BlockSums:
    """Sweep r = 1 + d(i, t) − d(i, l) over i's targets t and the rows l of other classes.

    Only rows l in i's group count. The code of target number s is (i·n_targets + s)·n + l.
    """
    n, height, n_targets = len(left), last - first, targets.shape[1]
    distances, weights, keys, degree = _buffers(scratch, height * tile, n)
    pulled = np.zeros((height, coords.shape[1]))
    codes, found = np.empty(64, np.int64), 0
    loss, offset, mass, doubt, reach = 0.0, 0.0, 0.0, 0.0, reach * SALT_RANGE
    for start in range(0, n, tile):
        stop = min(start + tile, n)
        tile_error = _largest(errors[start:stop])
        D = _product(left[first:last], right[start:stop], distances)
        W = weights[: D.size].reshape(D.shape)
        classes, group, salt = labels[start:stop], groups[start:stop], salts[start:stop]
        norms, degrees = squared_norms[start:stop], degree[start:stop]
        for i in range(first, last):
            d, w, own_class, own_group = D[i - first], W[i - first], labels[i], groups[i]
            for j in range(len(d)):
                counts = (classes[j] != own_class) & (group[j] == own_group)
                d[j] = d[j] if counts else np.inf
                w[j] = 0.0
            for slot in range(n_targets):
                target = targets[i, slot]
                if target < 0:
                    continue
                radius = 1.0
                for a in range(left.shape[1]):
                    radius += left[i, a] * right[target, a]
                own_salt = salts[n + i * n_targets + slot]
                row_loss, on_count, sampled = 0.0, 0.0, 0
                error, live = 2.0 * errors[i] + errors[target] + tile_error, 0
                for j in range(len(d)):
                    r = radius - d[j]
                    on = _ramp(r, cutoff, slope)
                    keys[j] = _key(r, ceiling, floor) * np.int32(salt[j] ^ own_salt)
                    w[j] -= on
                    row_loss += r if r > -error else 0.0
                    live += r > -error
                    on_count += on
                    sampled += keys[j] < reach
                loss += row_loss
                doubt += live * error
                offset += on_count
                mass += on_count * (2.0 * squared_norms[i] + squared_norms[target])
                # The pull towards the target and the pushes cancel in row i's degree.
                degree[target] += on_count
                for a in range(coords.shape[1]):
                    pulled[i - first, a] += on_count * coords[target, a]
                if sampled and found < capacity:
                    base = (i * n_targets + slot) * n + start
                    codes, found = _collect(keys[: len(d)], reach, base, codes, found)
            for j in range(len(d)):
                degrees[j] += w[j]
                mass -= w[j] * norms[j]
        if with_scatter:
            pulled += np.dot(W, coords[start:stop])
    scatter = _scatter(coords, degree, pulled, first, 0 if with_scatter else n)
    return loss, offset, scatter, mass, offset, codes[:found], loss, doubt


@compiled()
def _ramp(residual: float, cutoff: float, slope: float) -> float:
    share = (residual - cutoff) * slope
    share = share if share > 0.0 else 0.0
    return share if share < 1.0 else 1.0


@compiled()
def _largest(errors: Array) -> float:
    largest = 0.0
    for error in errors:
        largest = max(largest, error) if error == error else np.inf
    return largest


@compiled()
def _key(residual: float, ceiling: float, floor: float) -> float:
    capped = residual if residual < ceiling else ceiling
    return capped * capped if capped * capped > floor else floor


@compiled()
def _product(left: Array, right: Array, buffer: Array) -> Array:
    """Return left·rightᵀ, stored in `buffer`."""
    product = buffer[: len(left) * len(right)].reshape((len(left), len(right)))
    np.dot(left, right.T, product)
    return product


@compiled()
def _collect(
    keys: Array, reach: float, base: int, codes: Indices, found: int
) -> tuple[Indices, int]:
    """Append base + j to codes[:found] for each keys[j] < reach."""
    if found + len(keys) > len(codes):
        grown = np.empty(2 * (found + len(keys)), np.int64)
        for k in range(found):
            grown[k] = codes[k]
        codes = grown
    for j in range(len(keys)):
        if keys[j] < reach:
            codes[found] = base + j
            found += 1
    return codes, found


@compiled()
def _buffers(scratch: Array, size: int, n: int) -> tuple[Array, Array, Array, Array]:
    """Cut three tiles and n zeros from `scratch`."""
    degree = scratch[3 * size : 3 * size + n]
    for i in range(n):
        degree[i] = 0.0
    return scratch[:size], scratch[size : 2 * size], scratch[2 * size : 3 * size], degree


@compiled()
def _scatter(coords: Array, degree: Array, pulled: Array, first: int, lowest: int) -> Array:
    """Return Xᵀ(diag(degree) − 2W)X, whose symmetric part is Σ Wᵢⱼ(xᵢ − xⱼ)(xᵢ − xⱼ)ᵀ.

    `pulled` is WX for the block's rows, from `first` on. Rows before `lowest` have no part in it.
    """
    n, dim = coords.shape
    total, product = np.zeros((dim, dim)), np.empty((_SCATTER_ROWS, dim))
    for start in range(lowest, n, _SCATTER_ROWS):
        stop = min(start + _SCATTER_ROWS, n)
        for i in range(start, stop):
            for a in range(dim):
                product[i - start, a] = degree[i] * coords[i, a]
        for i in range(max(start, first), min(stop, first + len(pulled))):
            for a in range(dim):
                product[i - start, a] -= 2.0 * pulled[i - first, a]
        total += np.dot(coords[start:stop].T, product[: stop - start])
    return total
