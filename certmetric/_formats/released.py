"""Reads format versions 1 and 2, which had a form for each paper, by adding the arrays of `terms`.

The hinges' arrays are the same in every version, and so are the numbers of their multipliers.
"""

import numpy as np

from certmetric._formats.fields import Fields
from certmetric._formats.presets import PAPER_NAMES
from certmetric._numerics import checks


def upgrade(fields: Fields, method: str) -> None:
    """Add what version 3 would have stored."""
    if method not in PAPER_NAMES:
        if fields.version == 1 and "domain" in fields:
            raise ValueError(
                "format version 1, whose gaps are judged less strictly, holds no terms"
            )
        return
    if method != "itml" or not _is_identity(fields):
        for old, new in PAPER_NAMES[method].items():
            fields.move(old, new)
    if method == "itml":
        parts = _divergence(fields)
    elif method == "lmnn":
        count = len(fields.floats("target_pairs", None, 2))
        pull = checks.positive("1 − push_weight", 1 - fields.positive("push_weight"))
        parts = {"loss0": "linear", "loss0_weight": pull}
        parts |= {"loss0_offset": np.zeros(count), "loss0_scale": np.ones((1, count))}
    elif "cdml" in method:
        parts = {"domain": "bases", "domain_total": 1.0, "regulariser0": "l1"}
    else:
        parts = {"regulariser0": "frobenius"}
        if "linear" in fields:
            parts["regulariser1"] = "inner"
    for name, value in ({"domain": "psd"} | parts).items():
        fields[name] = value


def _is_identity(fields: Fields) -> bool:
    prior = fields.floats("prior", None, None)
    return np.array_equal(prior, np.eye(len(prior)))


def _divergence(fields: Fields) -> dict[str, object]:
    """ITML's pairs were numbered from 0 as hinges are, and only nonzero multipliers were kept."""
    count = len(fields.floats("pairs", None, 2))
    signs, bounds = fields.signs("pair_labels", count), fields.floats("bounds", 2)
    fields.move("pairs", "loss0_pairs")
    fields.move("pair_weights", "loss0_weight")
    parts: dict[str, object] = {"regulariser0": "logdet", "regulariser0_weight": 1.0}
    parts |= {"loss0": "slack_divergence", "loss0_bound": signs * np.where(signs > 0, *bounds)}
    parts |= {"loss0_offset": np.zeros(count), "loss0_scale": signs[None]}
    if "alpha" in fields:
        numbers, alpha = fields.integers("alpha_numbers", None, low=0, high=count), np.zeros(count)
        alpha[numbers] = fields.floats("alpha", len(numbers))
        parts["loss0_alpha"] = alpha
    return parts
