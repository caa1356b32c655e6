"""Gives the compiled sweeps every hinge of a rule that they can take."""

from collections.abc import Sequence

import numpy as np

from certmetric._model.assemble import Part
from certmetric._operators import ABSENT, LIST_LIMIT, ClassPairs, LabeledPairs
from certmetric._parts import Hinge, Term


def fused(parts: Sequence[Part]) -> list[Part]:
    """Replace hinges w[a ± d]₊ over a rule by families, which come first.

    One within classes and one across them share a sweep, if they have the same labels and weight.
    """
    waiting = {k: hinges for k, part in enumerate(parts) if (hinges := _as_family(part))}
    families: list[Part] = []
    taken = set()
    for number in list(waiting):
        if (one := waiting.pop(number, None)) is None:
            continue
        partner = next((k for k, other in waiting.items() if _complement(one, other)), None)
        if partner is not None:
            similar, dissimilar = np.maximum(one.offsets, waiting.pop(partner).offsets).tolist()
            families.append(
                LabeledPairs.of(one.labels, (similar, dissimilar), one.sign, one.weight)
            )
            taken |= {number, partner}
        elif one.size > LIST_LIMIT and one.is_dense:
            families.append(one)
            taken.add(number)
    return families + [part for k, part in enumerate(parts) if k not in taken]


def _as_family(part: Part) -> LabeledPairs | None:
    if not (isinstance(part, Term) and type(part.loss) is Hinge and part.weight.ndim == 0):
        return None
    rule: ClassPairs | None = part.z.rule
    if rule is None or abs(scale := float(part.z.parts[0][1])) != 1:
        return None
    return LabeledPairs.of_rule(rule, float(part.z.offset), scale, float(part.weight))


def _complement(one: LabeledPairs, other: LabeledPairs) -> bool:
    is_alike = (one.sign, one.weight) == (other.sign, other.weight)
    differ_in_kind = one.offsets.index(ABSENT) != other.offsets.index(ABSENT)
    return is_alike and differ_in_kind and np.array_equal(one.labels, other.labels)
