"""How rows are split, prepared and scored: everything that all methods share."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.decomposition import PCA

from certmetric._numerics import Array, Indices, checks
from certmetric.comparisons._engine.encoding import encoded, plain_cells, read_rows, strata
from certmetric.comparisons._engine.fingerprint import fingerprint
from certmetric.comparisons._engine.scores import (
    AMONG_ALL,
    SCORES,
    UNSEEN,
    Part,
    is_search,
    score_named,
)
from certmetric.estimators import Scaling

SCALES = ("minmax", "standard", "global")
SEARCHES = ("staged", "full")
# Isolet's features share one unit, and the RLMM paper reduces them.
ISOLET_PREPARATION: dict[str, Any] = {"scale": "global", "pca": 50}

# With folds or a given split, this share of the known rows trains while parameters are chosen.
_TUNING_SHARE = 0.75


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """The settings that decide a run's result. docs/comparisons.md explains each."""

    train_fraction: float = 0.1
    folds: int | None = None
    # With a given split, the case's last so many rows are its test rows.
    n_test: int = 0
    # Whether test rows search the validation rows, and the share of classes that never train.
    fresh_corpus: bool = False
    unseen_classes: float = 0.0
    k: int = 1
    scale: str | None = "minmax"
    pca: int | None = None
    transductive: bool = False
    scores: tuple[str, ...] = ("accuracy",)
    search: str = "staged"
    seed: int = 0

    def __post_init__(self) -> None:
        if checks.positive("train_fraction", self.train_fraction) >= 1:
            raise ValueError(f"train_fraction must be below 1, not {self.train_fraction!r}")
        checks.count("k", self.k)
        checks.count("seed", self.seed, minimum=0)
        checks.one_of("search", self.search, SEARCHES)
        if self.folds is not None:
            checks.count("folds", self.folds, minimum=2)
        if self.pca is not None:
            checks.count("pca", self.pca)
        if self.scale is not None:
            checks.one_of("scale", self.scale, SCALES)
        if not self.scores:
            raise ValueError(f"scores is empty; choose among {', '.join(SCORES)}")
        for score in self.scores:
            score_named(score)
            if score.startswith((UNSEEN, AMONG_ALL)):
                raise ValueError(f"{score} comes with unseen_classes, and cannot be asked for")
        if checks.nonnegative("unseen_classes", self.unseen_classes) >= 1:
            raise ValueError(f"unseen_classes must be below 1, not {self.unseen_classes!r}")
        if self.is_fresh and (self.folds or self.transductive):
            raise ValueError("a fresh corpus goes neither with folds nor with transductive")
        if self.is_fresh and not any(map(is_search, self.scores)):
            raise ValueError("a fresh corpus needs a score for search: map@r or recall@k")
        if self.is_regression and set(self.scores) != {"r2"}:
            raise ValueError("r2 scores a numeric target, and the other scores need classes")

    @property
    def is_regression(self) -> bool:
        return "r2" in self.scores

    @property
    def is_fresh(self) -> bool:
        return self.fresh_corpus or self.unseen_classes > 0

    @property
    def reported(self) -> tuple[str, ...]:
        """The scores to take on the test rows. With classes, accuracy is always among them."""
        groups = (UNSEEN, AMONG_ALL) if self.unseen_classes else ()
        unseen = [group + score for score in filter(is_search, self.scores) for group in groups]
        return tuple(
            dict.fromkeys([*self.scores, *unseen, "r2" if self.is_regression else "accuracy"])
        )


class Split(NamedTuple):
    """Row numbers of three disjoint parts, each in random order."""

    train: Indices
    validation: Indices
    test: Indices


@dataclass(frozen=True, eq=False)
class Case:
    """A data set under one protocol. `codes` index `classes`; -1 is unlabelled.

    `X` is a data frame if it has text or missing cells. With numeric `targets`, the classes are
    ranges of them, which only stratify the splits.
    """

    name: str
    X: Any
    codes: Indices
    classes: tuple[str, ...]
    protocol: Protocol
    targets: Array | None = None

    @classmethod
    def of(
        cls,
        name: str,
        X: ArrayLike,
        y: ArrayLike,
        protocol: Protocol,
        test: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> "Case":
        """Check the data. None and NaN mark unlabelled rows; -1 is a class like any other."""
        checks.one_label_each(y)
        rows, labels = read_rows(X), np.asarray(y, dtype=object)
        if test is not None:
            n_known = len(rows)
            rows, labels = _with_test_rows(rows, labels, test, is_regression=protocol.is_regression)
            protocol = replace(protocol, n_test=len(rows) - n_known)
        if protocol.is_regression:
            targets, codes, ranges = strata(labels, len(rows))
            return cls(name, rows, codes, ranges, protocol, targets)
        if labels.ndim == 1:
            labels = np.array([_shielded(label) for label in labels], dtype=object)
        codes = checks.class_codes(labels, len(rows), allow_unlabeled=True)
        classes = tuple(str(labels[np.argmax(codes == code)]) for code in range(codes.max() + 1))
        if len(classes) > 2 and [label for label in classes if label[:1] == "-"] == ["-1"]:
            warnings.warn(
                f"{name}: the label -1 is taken as a class; leave an unlabelled row's label empty "
                "(None or NaN)",
                stacklevel=3,
            )
        return cls(name, rows, codes, classes, protocol)

    def __post_init__(self) -> None:
        split, protocol = self.split(0), self.protocol
        if min(len(split.validation), len(split.test)) < 2:
            setting = "folds" if protocol.folds else "train_fraction"
            remedy = "give more rows" if protocol.n_test else f"lower {setting}"
            raise ValueError(
                f"{self.name}: {self.n_labeled} labelled rows in {len(self.classes)} classes leave "
                f"too few to validate and test on; {remedy}, or check the label column"
            )
        if protocol.k > len(split.train):
            raise ValueError(
                f"{self.name}: k is {protocol.k}, but there are {len(split.train)} training rows"
            )
        most = min(self.X.shape[1], len(self.X) - len(split.test))
        if protocol.pca is not None and protocol.pca > most:
            raise ValueError(f"{self.name}: pca must be at most {most}, not {protocol.pca}")

    @property
    def n_labeled(self) -> int:
        return int((self.codes >= 0).sum())

    @cached_property
    def digest(self) -> str:
        """A hash of the rows and their labels."""
        rows, labels = self.X, self.codes if self.targets is None else (self.codes, self.targets)
        if isinstance(rows, pd.DataFrame):
            cells = pd.util.hash_pandas_object(plain_cells(rows)).to_numpy()
            rows = (cells, [f"{name}: {kind}" for name, kind in rows.dtypes.items()])
        return fingerprint((rows, labels))

    @cached_property
    def test_share(self) -> float:
        """The number of test rows over that of the rows that train and tune."""
        n_test = len(self.split(0).test)
        return n_test / (self.n_labeled - n_test)

    def random_state(self, index: int) -> int:
        """Return the seed that every method gets in split `index`."""
        return int(np.random.default_rng([self.protocol.seed, index, 1]).integers(2**31))

    def split(self, index: int) -> Split:
        """Draw split `index`. It depends on the labels and the seed, never on the features."""
        whole, n_classes = self.whole_split(index), len(self.classes)
        if not (share := self.protocol.unseen_classes):
            return whole
        if not 2 <= (n_unseen := round(share * n_classes)) <= n_classes - 2:
            raise ValueError(
                f"{self.name}: unseen_classes holds out {n_unseen} of {n_classes} classes; "
                "two or more must be held out, and two or more must train"
            )
        unseen = np.random.default_rng([self.protocol.seed, index, 3]).permutation(n_classes)
        return Split(*(rows[~np.isin(self.codes[rows], unseen[:n_unseen])] for rows in whole))

    def whole_split(self, index: int) -> Split:
        """Return the split before any class is held out."""
        protocol, labeled = self.protocol, np.flatnonzero(self.codes >= 0)
        rng = np.random.default_rng([protocol.seed, index, 0])
        if protocol.n_test:
            test = labeled[labeled >= len(self.X) - protocol.n_test]
        elif protocol.folds:
            order = np.random.default_rng([protocol.seed, 0, 2]).permutation(labeled)
            test = order[np.argsort(self.codes[order], kind="stable")][index :: protocol.folds]
        else:
            train, rest = _take(labeled, self.codes, protocol.train_fraction, rng, at_least=1)
            return Split(train, *_take(rest, self.codes, 0.5, rng, at_least=0))
        known = np.setdiff1d(labeled, test)
        share = protocol.train_fraction if protocol.is_fresh else _TUNING_SHARE
        return Split(*_take(known, self.codes, share, rng, at_least=1), rng.permutation(test))


def _with_test_rows(
    rows: Any, labels: NDArray[Any], test: Any, *, is_regression: bool
) -> tuple[Any, NDArray[Any]]:
    """Put the given test rows and their labels after the others."""
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise ValueError("test must be a pair of rows and labels: test=(X_test, y_test)")
    checks.one_label_each(test[1])
    held, answers = read_rows(test[0], "test[0]"), np.asarray(test[1], dtype=object)
    if held.shape[1] != rows.shape[1]:
        raise ValueError(f"the test rows have {held.shape[1]} features, and X has {rows.shape[1]}")
    for what, given, n_rows in (("y", labels, len(rows)), ("test[1]", answers, len(held))):
        if given.shape != (n_rows,):
            raise ValueError(f"{what} must have shape ({n_rows},), not {given.shape}")
    if (missing := pd.isna(answers)).any():
        raise ValueError(f"test row {missing.argmax() + 1} has no label; every test row needs one")
    if not is_regression and set(answers).isdisjoint(labels):
        raise ValueError("the test rows share no class with the training rows")
    if isinstance(rows, np.ndarray) and isinstance(held, np.ndarray):
        return np.vstack([rows, held]), np.concatenate([labels, answers])
    known = pd.DataFrame(rows)
    both = [known, pd.DataFrame(held).set_axis(known.columns, axis=1)]
    return pd.concat(both, ignore_index=True), np.concatenate([labels, answers])


def _shielded(label: object) -> object:
    return "-1" if isinstance(label, Real) and label == checks.UNLABELED else label


def _take(
    rows: Indices, codes: Indices, share: float, rng: np.random.Generator, *, at_least: int
) -> tuple[Indices, Indices]:
    """Part `rows` into a stratified sample and the rest. Rounding favours large remainders."""
    rows = rng.permutation(rows)
    _, classes, sizes = np.unique(codes[rows], return_inverse=True, return_counts=True)
    quotas = share * sizes
    counts = np.maximum(np.floor(quotas).astype(np.int64), at_least)
    missing = max(round(share * len(rows)) - int(counts.sum()), 0)
    counts[np.lexsort((rng.random(len(sizes)), counts - quotas))[:missing]] += 1
    taken = np.zeros(len(rows), dtype=bool)
    for code, count in enumerate(counts):
        taken[np.flatnonzero(classes == code)[:count]] = True
    # The first rows of a class were taken, so their order still tells of its size.
    return rng.permutation(rows[taken]), rng.permutation(rows[~taken])


class Prepared(NamedTuple):
    """One split's rows as the methods see them.

    Candidates fit on `train` and are scored on `validation`; the chosen one fits on `final` and is
    scored on `test`. `pool` holds the rows that a semi-supervised method gets without labels.
    With a fresh corpus, `searches` has a corpus and its queries for each prefix of a score's name.
    """

    train: Part
    validation: Part
    final: Part
    test: Part
    pool: Array
    searches: dict[str, tuple[Part, Part]]

    def for_tuning(self) -> "Prepared":
        """Return the rows of a candidate: it fits on `train`, and `validation` is its test."""
        halves = self.validation.rows(slice(0, None, 2)), self.validation.rows(slice(1, None, 2))
        searches = {"": halves} if self.searches else {}
        return self._replace(final=self.train, test=self.validation, searches=searches)


def prepare(case: Case, index: int, *, as_given: bool = False) -> Prepared:
    """Encode, scale and reduce a split's rows. Unless it is transductive, no test row has a say."""
    protocol, split = case.protocol, case.split(index)
    known = np.concatenate([split.train, split.validation])
    extra = np.flatnonzero(case.codes < 0)
    if protocol.transductive:
        extra = np.concatenate([extra, split.test])
    X = case.X if as_given else _preprocess(case.X, np.concatenate([known, extra]), protocol)
    y = case.codes if case.targets is None else case.targets

    def part(rows: Indices) -> Part:
        return Part(X.take(rows, axis=0), y[rows])

    is_refitted = (protocol.folds or protocol.n_test) and not protocol.is_fresh
    train, validation, test = map(part, split)
    # Validation rows lose their labels and join the pool, unless they are refitted on or searched.
    pool = extra if is_refitted or protocol.is_fresh else np.concatenate([split.validation, extra])
    searches = {"": (validation, test)} if protocol.is_fresh else {}
    if protocol.unseen_classes:
        whole = case.whole_split(index)
        corpus, queries = map(part, map(np.setdiff1d, whole[1:], split[1:]))
        searches |= {UNSEEN: (corpus, queries), AMONG_ALL: (part(whole.validation), queries)}
    final = part(known) if is_refitted else train
    return Prepared(train, validation, final, test, part(pool).X, searches)


def _preprocess(X: Any, seen: Indices, protocol: Protocol) -> Array:
    X = encoded(X, seen) if isinstance(X, pd.DataFrame) else X
    X = Scaling.fit(X[seen], protocol.scale).apply(X)
    if protocol.pca is None:
        return np.asarray(X)
    X = PCA(protocol.pca, svd_solver="full").fit(X[seen]).transform(X)
    return Scaling.fit(X[seen], protocol.scale and "global").apply(X)
