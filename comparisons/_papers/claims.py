"""The papers' claims, each as paired tests with a verdict."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from certmetric.comparisons._datasets import ISOLET
from certmetric.comparisons._engine import Study
from certmetric.comparisons._papers.experiments import EXPERIMENTS, RLMM_METHODS, SMALL
from certmetric.comparisons._reports import (
    TEST_COLUMNS,
    UNDECIDED,
    UNTESTED,
    Estimate,
    Table,
    advantage,
    paired_tests,
)

HOLDS, FAILS = "holds", "does not hold"


class Lead(NamedTuple):
    """The statement that `winner` is more accurate than `loser`, on average over `cases`."""

    winner: str
    loser: str
    cases: tuple[str, ...]


def _leads(winner: str, losers: Sequence[str], datasets: Sequence[str]) -> list[Lead]:
    return [
        Lead(winner, loser, (name,)) for name in datasets for loser in losers if loser != winner
    ]


_NOT_WINE = [name for name in SMALL if name != "wine"]
CLAIMS = {
    "S-RLMM improves on RLMM": _leads("srlmm", ["rlmm"], [n for n in SMALL if n != "glass"]),
    "S-CDML improves on CDML": _leads("scdml", ["cdml"], SMALL),
    "CDML wins except on wine": [
        *_leads("cdml", EXPERIMENTS["cdml-table2"].methods, _NOT_WINE),
        *_leads("rlmm", ["cdml"], ["wine"]),
    ],
    "S-CDML wins except on wine": [
        *_leads("scdml", EXPERIMENTS["cdml-table3"].methods, _NOT_WINE),
        *_leads("srlmm", ["scdml"], ["wine"]),
    ],
    "ADMM beats smoothing": _leads("cdml-admm", ["cdml-smoothed"], SMALL),
    "RLMM leads on Isolet": [
        Lead("rlmm", other, ISOLET) for other in RLMM_METHODS if other != "rlmm"
    ],
}
_METHOD = (
    "Each part of a claim is a paired t-test of accuracy, with Nadeau and Bengio's correction for "
    "the overlap between splits, at the 5% level after Holm's adjustment within the claim. A claim "
    "holds if every part is confirmed, and does not hold if any part is reversed."
)


def verdict_tables(study: Study) -> list[Table]:
    """Return the verdicts, then the tests behind each. Claims that did not run are left out."""
    summary, details = [], []
    for claim, leads in CLAIMS.items():
        if not any(_is_planned(study, lead) for lead in leads):
            continue
        rows = _tested(study, leads)
        parts = Counter(row[2] for row in rows)
        summary.append([claim, overall(parts), *(str(parts[v]) for v in (HOLDS, FAILS, UNDECIDED))])
        details.append(Table(claim, ["data set", "claimed lead", *TEST_COLUMNS], rows, n_text=3))
    header = ["claim", "verdict", "confirmed", "reversed", "undecided"]
    return [Table("The papers' claims", header, summary, [_METHOD], 2), *details] if summary else []


def overall(parts: Counter[str]) -> str:
    """Return the verdict on a claim from the count of each verdict among its parts."""
    if parts[FAILS]:
        return FAILS
    if parts[UNTESTED]:
        return UNTESTED if parts[UNTESTED] == parts.total() else "tested in part"
    return UNDECIDED if parts[UNDECIDED] else HOLDS


def _is_planned(study: Study, lead: Lead) -> bool:
    methods = (lead.winner, lead.loser)
    return all((case, method) in study.cells for case in lead.cases for method in methods)


def _estimate(study: Study, lead: Lead) -> Estimate | None:
    if not _is_planned(study, lead):
        return None
    pairs = [(study.cells[case, lead.winner], study.cells[case, lead.loser]) for case in lead.cases]
    if any(cell.failures or cell.n_splits < 2 for pair in pairs for cell in pair):
        return None
    return advantage(pairs)


def _tested(study: Study, leads: Sequence[Lead]) -> list[list[str]]:
    titles = {cell.recipe.name: cell.recipe.title for cell in study}
    tests = paired_tests([_estimate(study, lead) for lead in leads], HOLDS, FAILS)
    rows = []
    for lead, test in zip(leads, tests, strict=True):
        where = "Isolet, all groups" if lead.cases == ISOLET else lead.cases[0]
        what = " over ".join(titles.get(name, name) for name in (lead.winner, lead.loser))
        rows.append([where, what, *test])
    return rows
