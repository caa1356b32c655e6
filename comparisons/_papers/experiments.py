"""What `reproduce` runs: each table of the papers, as data sets by methods."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from certmetric.comparisons._datasets import ISOLET
from certmetric.comparisons._engine import ISOLET_PREPARATION
from certmetric.comparisons._methods import METHODS
from certmetric.comparisons._papers import published
from certmetric.comparisons._papers.published import Figures

PAPER_SPLITS = 5
# Verdicts need more splits than the papers drew.
VERDICT_SPLITS = 30
RAW_WINE = "wine-raw"


@dataclass(frozen=True)
class Setup:
    """A data set, and where its protocol departs from the default."""

    dataset: str
    n_splits: int
    settings: dict[str, Any] = field(default_factory=dict)
    illustrate: bool = False


# Figure 4's training fractions. The point at 10% is the tables' own.
FRACTIONS = {
    "balance-scale-5%": 0.05,
    "balance-scale": 0.1,
    "balance-scale-20%": 0.2,
    "balance-scale-30%": 0.3,
    "balance-scale-40%": 0.4,
}
SMALL = ("breast-cancer", "balance-scale", "wine", "glass")

SETUPS = {
    **{
        name: Setup("balance-scale", PAPER_SPLITS, {"train_fraction": fraction})
        for name, fraction in FRACTIONS.items()
    },
    **{name: Setup(name, VERDICT_SPLITS, illustrate=True) for name in SMALL},
    RAW_WINE: Setup("wine", PAPER_SPLITS, {"scale": None}),
    **{
        name: Setup(name, PAPER_SPLITS, ISOLET_PREPARATION, illustrate=name == ISOLET[0])
        for name in ISOLET
    },
}


@dataclass(frozen=True)
class Experiment:
    """One table. `unshown` methods also run, for the paper's claims and for reference."""

    title: str
    cases: Sequence[str]
    methods: Sequence[str]
    published: Figures = field(default_factory=dict)
    note: str = ""
    unshown: Sequence[str] = ()


_WINE_NOTE = f"{RAW_WINE} is wine without scaling. Neither paper says how it scaled."
_IN_PAPERS = (*published.RLMM_METHODS, "cdml", "scdml")
_OTHERS = tuple(name for name in METHODS if name not in _IN_PAPERS)
_OTHERS_NOTE = "Neither paper ran these methods; Euclidean and RLMM are repeated for reference."

EXPERIMENTS = {
    "rlmm-table1": Experiment(
        "RLMM paper, Table I",
        ("wine", RAW_WINE, "balance-scale", "breast-cancer"),
        published.RLMM_METHODS,
        published.RLMM_TABLE_1,
        _WINE_NOTE,
    ),
    "rlmm-table2": Experiment(
        "RLMM paper, Table II", ISOLET, published.RLMM_METHODS, published.RLMM_TABLE_2
    ),
    "rlmm-figure4": Experiment(
        "RLMM paper, Figure 4",
        tuple(FRACTIONS),
        published.RLMM_METHODS,
        note="balance-scale by the share of rows that train. The paper's values are not available.",
    ),
    "cdml-table1": Experiment(
        "CDML paper, Table 1",
        SMALL,
        published.CDML_OPTIMISERS,
        published.CDML_TABLE_1,
        "Smoothing is DTDML's optimiser. Both solve the problem with CDML's tuned parameters.",
        unshown=("cdml",),
    ),
    "cdml-table2": Experiment(
        "CDML paper, Table 2",
        ("breast-cancer", "balance-scale", "wine", RAW_WINE, "glass"),
        published.CDML_SUPERVISED,
        published.CDML_TABLE_2,
        _WINE_NOTE,
    ),
    "cdml-table3": Experiment(
        "CDML paper, Table 3",
        SMALL,
        published.CDML_SEMI_SUPERVISED,
        published.CDML_TABLE_3,
        unshown=("rlmm", "cdml"),
    ),
    "others": Experiment(
        "Not from the papers: small data sets",
        SMALL,
        ("euclidean", "rlmm", *_OTHERS),
        note=_OTHERS_NOTE,
    ),
    "others-isolet": Experiment(
        "Not from the papers: Isolet",
        ISOLET,
        ("euclidean", "rlmm", *_OTHERS),
        note=_OTHERS_NOTE,
    ),
}
