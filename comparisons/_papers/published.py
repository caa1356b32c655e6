"""The accuracies that the two papers print, in percent, by data set and method."""

from collections.abc import Mapping, Sequence

Figures = dict[tuple[str, str], str]


def _figures(methods: Sequence[str], rows: Mapping[str, str]) -> Figures:
    return {
        (dataset, method): figure
        for dataset, row in rows.items()
        for method, figure in zip(methods, row.split(), strict=True)
    }


# Li, Tian and Tao, "Regularized Large Margin Distance Metric Learning", ICDM 2016.
RLMM_METHODS = ("euclidean", "rca", "itml", "lmnn", "rdml", "ssmetric", "rlmm", "srlmm")
RLMM_TABLE_1 = _figures(
    RLMM_METHODS,
    {
        "wine": "72.10 64.44 80.25 87.16 80.74 92.10 89.14 92.10",
        "balance-scale": "74.42 80.28 80.28 83.18 78.30 81.84 83.82 86.43",
        "breast-cancer": "94.80 94.27 95.06 95.13 91.76 94.87 95.19 95.52",
    },
)
RLMM_TABLE_2 = _figures(
    RLMM_METHODS,
    {
        "isolet1": "73.78 74.12 82.52 80.11 83.91 84.00 86.00 85.48",
        "isolet2": "69.23 68.46 79.88 78.23 77.97 80.92 82.37 81.60",
        "isolet3": "67.35 66.71 76.00 71.04 78.09 78.92 79.94 80.19",
        "isolet4": "64.35 64.07 75.47 76.54 74.92 76.12 79.01 78.89",
        "isolet5": "63.48 63.60 75.26 74.50 76.68 77.57 79.48 79.82",
        "mean": "67.64 67.39 77.83 76.09 78.31 79.51 81.36 81.20",
    },
)

# Wang, Li and Tian, "Semi-supervised Coefficient-Based Distance Metric Learning", ICONIP 2017.
CDML_OPTIMISERS = ("cdml-smoothed", "cdml-admm")
CDML_TABLE_1 = _figures(
    CDML_OPTIMISERS,
    {
        "breast-cancer": "95.15±0.12 95.82±0.54",
        "balance-scale": "82.28±0.41 86.24±0.58",
        "wine": "89.71±0.51 91.44±0.65",
        "glass": "61.24±0.34 61.86±0.17",
    },
)
CDML_SUPERVISED = ("euclidean", "rca", "itml", "rdml", "lmnn", "rlmm", "cdml")
CDML_TABLE_2 = _figures(
    CDML_SUPERVISED,
    {
        "breast-cancer": "94.55±0.00 94.29±0.00 94.87±0.18 95.39±0.00 95.23±0.17 95.00±0.00 "
        "95.82±0.54",
        "balance-scale": "76.68±0.00 80.42±0.00 82.26±1.93 78.94±0.00 83.49±0.44 83.68±0.00 "
        "86.24±0.58",
        "wine": "88.64±0.00 64.44±0.00 91.36±0.97 90.12±0.00 91.54±0.56 91.60±0.00 91.44±0.65",
        "glass": "50.00±0.00 50.00±0.00 57.80±0.84 59.80±0.00 54.80±1.09 60.21±0.00 61.86±0.17",
    },
)
CDML_SEMI_SUPERVISED = ("ssmetric", "srlmm", "scdml")
CDML_TABLE_3 = _figures(
    CDML_SEMI_SUPERVISED,
    {
        "breast-cancer": "95.32±0.00 95.45±0.13 96.25±0.26",
        "balance-scale": "82.69±0.00 83.26±0.00 86.36±0.55",
        "wine": "92.35±0.00 94.56±0.35 92.84±0.49",
        "glass": "57.80±0.00 61.03±0.00 63.16±0.68",
    },
)
