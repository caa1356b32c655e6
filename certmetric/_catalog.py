"""One entry for each method. Everything that lists methods reads this, and it imports nothing."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from pkgutil import resolve_name
from typing import Any

Grid = Mapping[str, tuple[Any, ...]]


@dataclass(frozen=True)
class Tuning:
    """How `compare` searches: `grid` from the values in `start`, in the grid's order.

    `rank` says what limits ``n_components``, "features" or "classes". A `pilot` is a simpler
    method whose search settles the parameters that the two share. `estimator` names a stand-in.
    """

    grid: Grid
    start: Mapping[str, Any]
    rank: str | None = None
    pilot: str | None = None
    estimator: str | None = None


@dataclass(frozen=True)
class MethodSpec:
    """A method. Code is named by strings, so that listing methods loads no solver.

    Attributes
    ----------
    title : str
        What tables call the method. Without its hyphen, it is the `estimator`'s name in
        `certmetric`, and in lower case the builder's `name` in `certmetric.problems`.
    class_name : str, optional
        The estimator's name, if it differs from that.
    paper : str
        Where it was published, for the docstrings. certmetric's own methods have none.
    supervision : tuple of str
        What it learns from besides labels: "pairs", "triplets", "quadruplets", "chunks" or
        "unlabeled" rows.
    solvers : tuple of str
        ``"auto"`` is the first. Each name finds its algorithm by the problem's structure.
    parameters : mapping
        The values that its parameters take in property tests, simplest first.
    form : str
        How files state its problems; "terms" serves any composition.
    takes_tables : bool
        Whether the estimator lifts text, dates and missing cells. The builder takes lifted rows.
    is_regression : bool
        Whether y holds numbers, and not classes.
    """

    title: str
    _: KW_ONLY
    class_name: str | None = None
    tuning: Tuning = Tuning({}, {})
    paper: str = ""
    supervision: tuple[str, ...] = ()
    solvers: tuple[str, ...] = ("newton", "admm", "subgradient")
    parameters: Grid = field(default_factory=dict)
    form: str = "terms"
    takes_tables: bool = False
    is_regression: bool = False

    @property
    def name(self) -> str:
        return self.title.replace("-", "").lower()

    @property
    def estimator(self) -> str:
        return self.class_name or self.title.replace("-", "")

    @property
    def builder(self) -> Callable[..., Any]:
        build: Callable[..., Any] = resolve_name(f"certmetric.problems:{self.name}")
        return build

    @property
    def has_unlabeled(self) -> bool:
        return "unlabeled" in self.supervision


def _decades(lowest: int, highest: int) -> tuple[float, ...]:
    return tuple(float(f"1e{power}") for power in range(lowest, highest + 1))


# None is the most that the data allow.
RANKS = (1, 2, 3, 5, 8, 12, 20, 30, 50, 100, None)
_WEIGHTS, _RIDGES = _decades(-4, 4), _decades(-8, 2)
_RLMM_GRID = {"reg": _WEIGHTS, "triplet_weight": _WEIGHTS}
_CDML_GRID = {"reg": _WEIGHTS, "bases": (10, 30, 100, 300)}

TEST_WEIGHTS = (1.0, 0.1, 10.0, 0.01, 100.0, 1e-3, 1e3, 1e-4, 1e4)
_MARGINS = (0.5, 0.1, 1.0)
_TEST_RIDGES = (0.1, 1.0, 1e-2, 1e-4)
_CDML = {"bases": (2, 1, 3, 5, 8, 20), "cone": ("free", "simplex", "psd"), "reg": TEST_WEIGHTS}
_CDML_SOLVERS = ("newton", "admm", "subgradient", "smoothed")

_RLMM_PAPER = "Li, Tian and Tao. Regularized large margin distance metric learning. ICDM 2016."
_CDML_PAPER = (
    "Wang, Li and Tian. Semi-supervised coefficient-based distance metric learning. ICONIP 2017."
)

_METHODS = (
    MethodSpec(
        "RCA",
        paper="Bar-Hillel, Hertz, Shental and Weinshall. Learning a Mahalanobis metric from "
        "equivalence constraints. JMLR 6, 2005.",
        supervision=("chunks",),
        solvers=("eigen",),
        parameters={"ridge": _TEST_RIDGES, "chunk_size": (None, 2)},
        tuning=Tuning({"ridge": _RIDGES}, {"ridge": 0.01}),
        form="volume",
    ),
    MethodSpec(
        "DCA",
        paper="Hoi, Liu, Lyu and Ma. Learning distance metrics with contextual constraints for "
        "image retrieval. CVPR 2006.",
        supervision=("chunks",),
        solvers=("eigen",),
        parameters={"n_components": (None, 1), "ridge": _TEST_RIDGES},
        tuning=Tuning({"ridge": _RIDGES, "n_components": RANKS}, {"ridge": 0.01}, rank="classes"),
        form="discriminant",
    ),
    MethodSpec(
        "ITML",
        paper="Davis, Kulis, Jain, Sra and Dhillon. Information-theoretic metric learning. ICML "
        "2007.",
        supervision=("pairs",),
        solvers=("newton", "bregman", "admm", "subgradient"),
        parameters={"slack_weight": TEST_WEIGHTS, "n_pairs": (None, 1, 5)},
        tuning=Tuning({"slack_weight": _WEIGHTS}, {"slack_weight": 1.0}),
    ),
    MethodSpec(
        "LMNN",
        paper="Weinberger and Saul. Distance metric learning for large margin nearest neighbor "
        "classification. JMLR 10, 2009.",
        supervision=("triplets",),
        parameters={"n_neighbors": (1, 2, 3), "push_weight": (0.5, 0.1, 0.9)},
        tuning=Tuning(
            {
                "n_components": RANKS,
                "n_neighbors": (1, 3, 5, 10),
                "push_weight": (0.01, 0.1, 0.5, 0.9, 0.99),
            },
            {"n_neighbors": 3, "push_weight": 0.5},
            rank="features",
            estimator="certmetric.comparisons._engine:PrincipalLMNN",
        ),
    ),
    MethodSpec(
        "MMC",
        paper="Xing, Ng, Jordan and Russell. Distance metric learning, with application to "
        "clustering with side-information. NIPS 2002.",
        supervision=("pairs",),
        parameters={"ridge": _TEST_RIDGES, "diagonal": (False, True)},
        tuning=Tuning({"ridge": _decades(-4, 2), "diagonal": (False, True)}, {"ridge": 0.01}),
    ),
    MethodSpec(
        "LSML",
        paper="Liu, Guo, Zhang, Jojic and Wang. Metric learning from relative comparisons by "
        "minimizing squared residual. ICDM 2012.",
        supervision=("quadruplets",),
        parameters={"reg": TEST_WEIGHTS, "n_pairs": (None, 1, 5)},
        tuning=Tuning({"reg": _decades(-7, 0)}, {"reg": 1e-4}),
    ),
    MethodSpec(
        "SDML",
        paper="Qi, Tang, Zha, Chua and Zhang. An efficient sparse metric learning in "
        "high-dimensional space via L1-penalized log-determinant regularization. ICML 2009.",
        supervision=("pairs",),
        parameters={"balance": (0.5, 0.9, 0.1, 0.999), "reg": TEST_WEIGHTS},
        tuning=Tuning(
            {"balance": (0.1, 0.5, 0.8, 0.9, 0.97, 0.99), "reg": _decades(-4, 0)},
            {"balance": 0.9, "reg": 0.01},
        ),
    ),
    MethodSpec(
        "SCML",
        paper="Shi, Bellet and Sha. Sparse compositional metric learning. AAAI 2014.",
        supervision=("triplets",),
        parameters={
            "reg": (0.01, 0.1, 1.0, 1e-3, 1e-5, 100.0),
            "bases": (2, 1, 3, 8, 20),
            "n_neighbors": (1, 3),
            "n_impostors": (1, 10),
        },
        tuning=Tuning(
            {"reg": _decades(-6, -1), "bases": (30, 100, 300)}, {"reg": 1e-4, "bases": 100}
        ),
    ),
    MethodSpec(
        "LFDA",
        paper="Sugiyama. Dimensionality reduction of multimodal labeled data by local Fisher "
        "discriminant analysis. JMLR 8, 2007.",
        supervision=("chunks",),
        solvers=("eigen",),
        parameters={"n_components": (1, None), "n_neighbors": (1, 2, 7), "ridge": _TEST_RIDGES},
        tuning=Tuning(
            {"ridge": _RIDGES, "n_components": RANKS, "n_neighbors": (1, 3, 7, 15)},
            {"ridge": 0.01, "n_neighbors": 7},
            rank="features",
        ),
        form="discriminant",
    ),
    MethodSpec(
        "RDML",
        paper="Jin, Wang and Zhou. Regularized distance metric learning: theory and algorithm. "
        "NIPS 2009.",
        supervision=("pairs",),
        solvers=("newton", "subgradient", "online", "admm"),
        parameters={"loss_weight": TEST_WEIGHTS, "max_trace": (None, 1.0, 0.1, 10.0)},
        # RDML averages its losses, so its C plays the part of (number of pairs) / 2λ.
        tuning=Tuning({"loss_weight": _decades(-3, 7)}, {"loss_weight": 1000.0}),
    ),
    MethodSpec(
        "SSmetric",
        class_name="SSMetric",
        paper="Hoi, Liu and Chang. Semi-supervised distance metric learning for collaborative "
        "image retrieval and clustering. ACM TOMM 6(3), 2010.",
        supervision=("pairs", "unlabeled"),
        solvers=("eigen",),
        parameters={
            "dissimilar_weight": (0.01, 0.0, 1.0),
            "n_neighbors": (1, 3),
            "ridge": _TEST_RIDGES,
        },
        tuning=Tuning(
            {
                "ridge": _RIDGES,
                "dissimilar_weight": _WEIGHTS,
                "similar_weight": _WEIGHTS,
                "n_neighbors": (1, 3, 6, 12, 24),
            },
            {"ridge": 0.01, "dissimilar_weight": 0.01, "similar_weight": 1.0, "n_neighbors": 6},
        ),
        form="volume",
    ),
    MethodSpec(
        "RLMM",
        paper=_RLMM_PAPER,
        supervision=("pairs", "triplets"),
        solvers=("newton", "subgradient", "admm"),
        parameters={
            "reg": TEST_WEIGHTS,
            "triplet_weight": (0.0, *TEST_WEIGHTS),
            "margin": _MARGINS,
        },
        tuning=Tuning(_RLMM_GRID, {"reg": 1.0, "triplet_weight": 1.0}),
    ),
    MethodSpec(
        "S-RLMM",
        paper=_RLMM_PAPER,
        supervision=("pairs", "triplets", "unlabeled"),
        solvers=("newton", "subgradient", "admm"),
        parameters={
            "reg": TEST_WEIGHTS,
            "triplet_weight": (0.0, 1.0),
            "unlabeled_weight": (1.0, 0.01, 0.0, 10.0),
        },
        tuning=Tuning(
            {**_RLMM_GRID, "unlabeled_weight": _WEIGHTS}, {"unlabeled_weight": 0.01}, pilot="rlmm"
        ),
        form="semi_supervised",
    ),
    MethodSpec(
        "CDML",
        paper=_CDML_PAPER,
        supervision=("pairs",),
        solvers=_CDML_SOLVERS,
        parameters={**_CDML, "margin": _MARGINS, "random_state": (0, 1, 2, 3)},
        tuning=Tuning(_CDML_GRID, {"reg": 0.01, "bases": 100}),
    ),
    MethodSpec(
        "S-CDML",
        paper=_CDML_PAPER,
        supervision=("pairs", "unlabeled"),
        solvers=_CDML_SOLVERS,
        parameters={**_CDML, "unlabeled_weight": (1.0, 0.1, 10.0), "negative_margin": (0.1, 0.0)},
        tuning=Tuning(
            {**_CDML_GRID, "unlabeled_weight": _WEIGHTS, "negative_margin": (0.0, 0.1, 0.3)},
            {"unlabeled_weight": 0.01, "negative_margin": 0.1},
            pilot="cdml",
        ),
    ),
    MethodSpec(
        "LocalRLMM",
        supervision=("triplets",),
        parameters={"reg": TEST_WEIGHTS, "n_neighbors": (1, 2, 3)},
        tuning=Tuning({"reg": (0.03, 0.3, 3.0, 30.0, 300.0)}, {"reg": 3.0}),
    ),
    MethodSpec(
        "MCML",
        paper="Globerson and Roweis. Metric learning by collapsing classes. NIPS 2005.",
        supervision=("pairs",),
        solvers=("lbfgs", "newton", "admm", "subgradient"),
        parameters={"reg": TEST_WEIGHTS},
        tuning=Tuning({"reg": _decades(-3, 3)}, {"reg": 0.1}),
    ),
    *(
        MethodSpec(
            title,
            solvers=("lbfgs", "newton", "admm", "subgradient"),
            parameters={"reg": (20.0, *TEST_WEIGHTS)},
            takes_tables=True,
            is_regression=title.endswith("Regressor"),
        )
        for title in ("TableMetric", "TableMetricRegressor")
    ),
)

CATALOG = {spec.name: spec for spec in _METHODS}

# It poses no problem of its own, but solves MCML's.
EMBEDDING = MethodSpec("EmbeddingMetric")
FITTED = {EMBEDDING.name: EMBEDDING, **CATALOG}

# What `problems.compose` builds. Under this name, the tests draw a `random_composition`.
COMPOSED = MethodSpec("Custom", class_name="CustomMetric")
TESTED = {**CATALOG, COMPOSED.name: COMPOSED}


def spec_of(method: str, among: Mapping[str, MethodSpec] = TESTED) -> MethodSpec:
    """Return a method's entry, or say which methods there are."""
    if not isinstance(method, str) or method not in among:
        raise ValueError(f"method must be one of {', '.join(map(repr, among))}, not {method!r}")
    return among[method]
