"""What `reproduce` runs: each table of the papers, with the figures that they print."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from certmetric.comparisons._datasets import ISOLET
from certmetric.comparisons._engine import ISOLET_PREPARATION
from certmetric.comparisons._methods import METHODS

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
    """One table. `unshown` methods also run, for the paper's claims and for reference.

    `printed` has each data set's line of the paper: the accuracies of `methods`, in percent.
    """

    title: str
    cases: Sequence[str]
    methods: Sequence[str]
    printed: dict[str, str] = field(default_factory=dict)
    note: str = ""
    unshown: Sequence[str] = ()

    @property
    def published(self) -> dict[tuple[str, str], str]:
        """The paper's figures, by data set and method."""
        return {
            (dataset, method): figure
            for dataset, line in self.printed.items()
            for method, figure in zip(self.methods, line.split(), strict=True)
        }


RLMM_METHODS = ("euclidean", "rca", "itml", "lmnn", "rdml", "ssmetric", "rlmm", "srlmm")
_WINE_NOTE = f"{RAW_WINE} is wine without scaling. Neither paper says how it scaled."
_OTHERS = tuple(name for name in METHODS if name not in (*RLMM_METHODS, "cdml", "scdml"))
_OTHERS_NOTE = "Neither paper ran these methods; Euclidean and RLMM are repeated for reference."

EXPERIMENTS = {
    # Li, Tian and Tao, "Regularized Large Margin Distance Metric Learning", ICDM 2016.
    "rlmm-table1": Experiment(
        "RLMM paper, Table I",
        ("wine", RAW_WINE, "balance-scale", "breast-cancer"),
        RLMM_METHODS,
        {
            "wine": "72.10 64.44 80.25 87.16 80.74 92.10 89.14 92.10",
            "balance-scale": "74.42 80.28 80.28 83.18 78.30 81.84 83.82 86.43",
            "breast-cancer": "94.80 94.27 95.06 95.13 91.76 94.87 95.19 95.52",
        },
        _WINE_NOTE,
    ),
    "rlmm-table2": Experiment(
        "RLMM paper, Table II",
        ISOLET,
        RLMM_METHODS,
        {
            "isolet1": "73.78 74.12 82.52 80.11 83.91 84.00 86.00 85.48",
            "isolet2": "69.23 68.46 79.88 78.23 77.97 80.92 82.37 81.60",
            "isolet3": "67.35 66.71 76.00 71.04 78.09 78.92 79.94 80.19",
            "isolet4": "64.35 64.07 75.47 76.54 74.92 76.12 79.01 78.89",
            "isolet5": "63.48 63.60 75.26 74.50 76.68 77.57 79.48 79.82",
            "mean": "67.64 67.39 77.83 76.09 78.31 79.51 81.36 81.20",
        },
    ),
    "rlmm-figure4": Experiment(
        "RLMM paper, Figure 4",
        tuple(FRACTIONS),
        RLMM_METHODS,
        note="balance-scale by the share of rows that train. The paper's values are not available.",
    ),
    # Wang, Li and Tian, "Semi-supervised Coefficient-Based Distance Metric Learning", ICONIP 2017.
    "cdml-table1": Experiment(
        "CDML paper, Table 1",
        SMALL,
        ("cdml-smoothed", "cdml-admm"),
        {
            "breast-cancer": "95.15±0.12 95.82±0.54",
            "balance-scale": "82.28±0.41 86.24±0.58",
            "wine": "89.71±0.51 91.44±0.65",
            "glass": "61.24±0.34 61.86±0.17",
        },
        "Smoothing is DTDML's optimiser. Both solve the problem with CDML's tuned parameters.",
        unshown=("cdml",),
    ),
    "cdml-table2": Experiment(
        "CDML paper, Table 2",
        ("breast-cancer", "balance-scale", "wine", RAW_WINE, "glass"),
        ("euclidean", "rca", "itml", "rdml", "lmnn", "rlmm", "cdml"),
        {
            "breast-cancer": "94.55±0.00 94.29±0.00 94.87±0.18 95.39±0.00 95.23±0.17 "
            "95.00±0.00 95.82±0.54",
            "balance-scale": "76.68±0.00 80.42±0.00 82.26±1.93 78.94±0.00 83.49±0.44 "
            "83.68±0.00 86.24±0.58",
            "wine": "88.64±0.00 64.44±0.00 91.36±0.97 90.12±0.00 91.54±0.56 91.60±0.00 91.44±0.65",
            "glass": "50.00±0.00 50.00±0.00 57.80±0.84 59.80±0.00 54.80±1.09 60.21±0.00 61.86±0.17",
        },
        _WINE_NOTE,
    ),
    "cdml-table3": Experiment(
        "CDML paper, Table 3",
        SMALL,
        ("ssmetric", "srlmm", "scdml"),
        {
            "breast-cancer": "95.32±0.00 95.45±0.13 96.25±0.26",
            "balance-scale": "82.69±0.00 83.26±0.00 86.36±0.55",
            "wine": "92.35±0.00 94.56±0.35 92.84±0.49",
            "glass": "57.80±0.00 61.03±0.00 63.16±0.68",
        },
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
