"""An objective as a formula with its sizes, in text and in LaTeX."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from certmetric._numerics import Array
from certmetric._operators import (
    Entries,
    Family,
    Impostors,
    LabeledPairs,
    Listed,
    PairRule,
)
from certmetric._parts import (
    Distances,
    Domain,
    Mapped,
    Regulariser,
    Term,
    arguments_of,
    distance,
    is_built_in,
)

_LATEX = {
    "Σ": r"\sum ",
    "‖": r"\Vert ",
    "−": "-",
    "·": r"\,",
    "⟨": r"\langle ",
    "⟩": r"\rangle ",
    "⪰": r"\succeq ",
    "⪯": r"\preceq ",
    "⊆": r"\subseteq ",
    "≥": r"\ge ",
    "≤": r"\le ",
    "φ": r"\varphi ",
    "√": r"\surd ",
    "ᵀ": r"^\top ",
    "²": "^2",
    **{mark: f"_{plain}" for mark, plain in zip("₊₀₁ₖᵢ", "+01ki", strict=True)},
}


class Line(NamedTuple):
    """One summand, and how much it sums over."""

    formula: str
    size: str = ""


class Formula(NamedTuple):
    """Minimise the sum of the `lines` where the `constraints` hold, and any `further` ones."""

    lines: list[Line]
    constraints: Line
    further: tuple[Line, ...] = ()

    def text(self) -> str:
        rows = list(self._rows())
        width = max(len(line.formula) for _, line in rows)
        return "\n".join(f"{lead:>8} {f:{width}}   {size}".rstrip() for lead, (f, size) in rows)

    def latex(self) -> str:
        rows = (
            rf"\text{{{lead}}}\; & {_typeset(formula)} && \text{{{size}}}"
            for lead, (formula, size) in self._rows()
        )
        return r"$$\begin{aligned}" + r" \\ ".join(rows) + r"\end{aligned}$$"

    def _rows(self) -> Iterator[tuple[str, Line]]:
        yield from zip(["minimise", *"+" * len(self.lines)], self.lines, strict=False)
        yield "over", self.constraints
        yield from (("and", line) for line in self.further)


def _typeset(formula: str) -> str:
    formula = re.sub(r"(\d)e([+-])0*(\d+)", r"\1\\times 10^{\2\3}", formula).replace("^{+", "^{")
    formula = re.sub(r"(?<=[A-Za-z0-9_])_(?=\w)|(?<![\w²])_", "", formula)
    named = re.sub(r"(?<![\\\w])([A-Za-z][A-Za-z0-9]+)", r"\\operatorname{\1}", formula)
    return "".join(_LATEX.get(mark, mark) for mark in named).replace(", ", r",\ ")


def of_family(family: Family) -> list[Line]:
    if isinstance(family, LabeledPairs) and family.margin is None:
        kinds = (a + sign * distance(pairs) for pairs, a, sign in family.kinds)
        return [_sum("[{z}]₊", z, np.array(family.weight)) for z in kinds]
    return [_of_family(family)]


def _of_family(family: Family) -> Line:
    if isinstance(family, Listed):
        hinges = family.hinges
        anchor, near, far = hinges.index.T
        if len(hinges.index) and hinges.is_pair.all():
            sign = np.where(far == anchor, 1.0, -1.0)[None]
            entries = Entries(np.c_[anchor, near + far - anchor][None], sign, hinges.offset)
        else:
            entries = Entries.of_hinges(hinges)
        return _sum("[{z}]₊", Distances.of(entries), hinges.weight)
    assert isinstance(family, PairRule | Impostors)
    weight = _factor(np.array(family.weight))
    if isinstance(family, Impostors):
        return Line(f"{weight}Σ [1 + d(i, j) − d(i, l)]₊", f"{family.size:,} triplets")
    kind = "labelled pairs" if isinstance(family, LabeledPairs) else "pairs with an unlabelled end"
    return Line(f"{weight}Σ [{family.margin:g} − yₖ(1 − d(i, j))]₊", f"{family.size:,} {kind}")


def of_term(term: Term) -> Line:
    """Fill in the loss's formula: {z}, its own arguments by name, and {u} for a second half."""
    formula = _own_formula(term.loss, "{z}")
    for name, value in arguments_of(term.loss).items():
        if f"{{{name}}}" in formula:
            formula = formula.replace(f"{{{name}}}", _number(np.asarray(value), name[0]))
    if "{u}" not in formula:
        is_summed = term.loss.elementwise or "softmax" in formula
        return _sum(
            formula,
            term.z,
            term.weight,
            is_summed and "≤" not in formula and len(term.z) > 1 - len(term.z.parts),
        )
    halves = np.split(np.arange(len(term.z)), 2)
    near, far = (Distances.of(term.z.listed().subset(half)) for half in halves)
    other = re.sub(r"\b([ijklpq]\d*)\b", r"\1'", _argument(far))
    line = _sum(formula.replace("{u}", other), near, term.weight)
    return line._replace(size=f"{len(near):,} comparisons")


def of_regulariser(regulariser: Regulariser, domain: Domain, name: str = "A") -> Line:
    formula, own = _own_formula(regulariser, "A"), arguments_of(regulariser)
    if own.get("prior") is None:
        formula = formula.replace(" − A₀", "").replace("A₀", "I")
    if "diagonal" in own:
        entries = "c" if domain.has_coefficients else "A" if own["diagonal"] else "offdiag(A)"
        formula = formula.replace("A", entries)
    return Line(_factor(np.array(own.get("weight", 1.0))) + _named(formula, name))


def _named(formula: str, name: str) -> str:
    return re.sub(r"\bA\b(?!₀)", name, formula)


def of_domain(domain: Domain, name: str = "A") -> Line:
    if domain.limits:
        low, high = domain.limits
        return Line(f"{low:g} ≤ {name} ≤ {high:g}".replace("-", "−").replace("e−", "e-"))
    formula, size = _of_matrices(domain)
    return Line(
        _named(formula + ("" if domain.trace is None else f", tr A = {domain.trace:g}"), name), size
    )


def _of_matrices(domain: Domain) -> Line:
    own, subspace = arguments_of(domain), domain.subspace
    if domain.has_coefficients:
        cone = {"free": "", "simplex": ", c ≥ 0", "psd": " ⪰ 0"}[own["cone"]]
        total = "" if domain.total is None else f", Σ cᵢ = {domain.total:g}"
        return Line(f"A = Σ cᵢuᵢuᵢᵀ{cone}{total}", f"{len(own['vectors']):,} bases")
    if domain.is_diagonal:
        return Line("A = diag(w), w ≥ 0")
    if subspace is not None:
        limit = f"tr outside(A, V) ≤ {subspace.slack**2:.3g}" if subspace.slack else "range A ⊆ V"
        return Line(
            f"A ⪰ 0, {limit}", "V has {:,} of {:,} dimensions".format(*subspace.vectors.shape)
        )
    return Line("A ⪰ 0" + ("" if domain.max_trace is None else f", tr A ≤ {domain.max_trace:g}"))


def _own_formula(piece: Any, argument: str) -> str:
    """Of a user's piece only the name's letters are shown, so that no text becomes markup."""
    if is_built_in(piece):
        return str(piece.formula)
    return f"{re.sub('[^A-Za-z0-9]', '', type(piece).__name__) or 'f'}({argument})"


def _sum(formula: str, z: Distances, weight: Array, is_summed: bool = True) -> Line:
    applied, factor = formula.replace("{z}", _argument(z)), _factor(weight)
    kind = {1: "pairs", 2: "triplets" if _is_triplet(z) else "quadruplets"}.get(
        len(z.parts), "tuples"
    )
    text = (
        f"Σ {factor}{applied}" if factor.startswith("w") else f"{factor}{'Σ ' * is_summed}{applied}"
    )
    return Line(text, f"{len(z):,} {('entries' if len(z) > 1 else 'entry') if z.mapped else kind}")


def _is_triplet(z: Distances) -> bool:
    anchors = [pairs[:, 0] for pairs, _ in z.parts if isinstance(pairs, np.ndarray)]
    return len(z.parts) == len(anchors) == 2 and np.array_equal(anchors[0], anchors[1])


def _argument(z: Distances) -> str:
    names = [
        "i, j",
        "i, l" if _is_triplet(z) else "k, l",
        *(f"p{m}, q{m}" for m in range(3, len(z.parts) + 1)),
    ]
    summands = [
        f"{_factor(scale, 's')}d({name})" for (_, scale), name in zip(z.parts, names, strict=False)
    ]
    summands += map(_mapped, z.mapped)
    if z.offset.any():
        offset = _number(z.offset, "a")
        summands.insert(len(summands) if offset.startswith("−") else 0, offset)
    return " + ".join(summands).replace("+ −", "− ")


def _mapped(part: Mapped) -> str:
    unknown, matrix = part.unknown, part.matrix
    text = "d(i, j)" if unknown is None else f"d[{unknown.name}](i, j)"
    if unknown is not None and unknown.domain.limits:
        text = unknown.name
    if np.any(np.diff(matrix.indptr) > 1):
        return f"W·{text}"
    # An entry that lacks this part has the factor 0.
    factors = np.asarray(matrix.sum(axis=1))
    if part.weights is None:
        return f"{_factor(factors, 's')}{text}"
    if np.ptp(part.weights):
        return f"{_factor(factors, 's')}Σ vₖ·{text}"
    share = float(part.weights.flat[0])
    if len(part.pairs) > 1 and abs(share) == 1 / len(part.pairs):
        return f"{_factor(factors * np.sign(share), 's')}mean {text}"
    return f"{_factor(factors * share, 's')}Σ {text}"


def _number(values: Array, letter: str) -> str:
    """Return the number that all entries have, or else a letter for each one's own."""
    if not values.size or np.ptp(values):
        return f"{letter}ₖ"
    return re.sub("^-", "−", f"{values.flat[0]:g}")


def _factor(values: Array, letter: str = "w") -> str:
    number = _number(values, letter)
    return {"1": "", "−1": "−"}.get(number, f"{number}·")
