"""`certmetric check`."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from certmetric._catalog import COMPOSED
from certmetric.cli.errors import printable
from certmetric.cli.options import Json, switch
from certmetric.cli.output import print_columns, print_json

if TYPE_CHECKING:
    from certmetric._formats import Proof


def check(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A proof file.")],
    exact: Annotated[
        bool, switch("--exact", "Use exact rational arithmetic, with no rounding.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Recompute both bounds of a proof file, without any solver.

    The printed interval never rests on the file's claims. The exit code is 1 if
    one of them fails.
    """
    from certmetric._formats import check_proof, read_proof

    proof = read_proof(file)
    finding = check_proof(proof, exact=exact)
    lower = _decimal(finding.lower_bound, ROUND_FLOOR)
    upper = _decimal(finding.objective, ROUND_CEILING)
    domain = ", ".join(filter(None, proof.problem._formula().constraints))
    is_restricted = getattr(getattr(proof.problem, "domain", None), "subspace", None) is not None
    if as_json:
        print_json(
            {
                "method": proof.problem.method,
                "valid": not finding.faults,
                "faults": finding.faults,
                "exact": exact,
                "implied_by_labels": proof.is_implied,
                "domain": domain,
                "restricted": is_restricted,
                "lower_bound": lower,
                "objective": upper,
                "gap": finding.gap,
                "step_gap": finding.step_gap,
                "version": proof.version,
                "judged_gap": finding.judged_gap,
                "claimed_status": proof.claims.status,
                "claimed_tol": proof.claims.tol,
            }
        )
    else:
        rows = [
            ("problem", repr(proof.problem).strip("<>")),
            ("terms", _provenance(proof)),
            ("arithmetic", "exact" if exact else "floating point, with an allowance for rounding"),
            ("optimum", f"between {lower} and {upper}"),
            ("gap", f"{finding.gap:.3g}"),
        ]
        if is_restricted:
            rows.insert(2, ("domain", f"{domain}; the interval is for these metrics alone"))
        if proof.version == 1:
            rule = "by the rule of format version 1, which judges this file's status"
            rows.append(("judged gap", f"{finding.judged_gap:.3g} ({rule})"))
        if finding.step_gap is not None:
            rows.append(("step gap", f"{finding.step_gap:.3g} (in floating point)"))
        rows += [("FAILED", fault) for fault in finding.faults]
        if not finding.faults:
            claim = f"status {proof.claims.status}, at tol={proof.claims.tol:g}"
            rows.append(("verdict", f"the file's claims hold ({claim})"))
        print_columns(rows)
        if proof.problem.method == COMPOSED.name:
            # No name says what such a problem is.
            print("\n" + "\n".join(map(printable, str(proof.problem).splitlines())))
    if finding.faults:
        raise typer.Exit(1)


def _decimal(value: Fraction, rounding: str) -> str:
    """Round outward, so that the printed interval holds the computed one."""
    return f"{Context(prec=17, rounding=rounding).divide(value.numerator, value.denominator):g}"


def _provenance(proof: "Proof") -> str:
    method = proof.problem.method
    if proof.is_implied:
        return f"those that {method} builds from the stored rows, labels and parameters"
    if method == "custom":
        return "taken as stored: the interval is for the terms that the file's author composed"
    return (
        "taken as stored: the interval is for these terms, which were given, drawn, mined or "
        f"altered, and are not just those that {method} builds from labels"
    )
