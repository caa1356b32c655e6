"""A whole solution as plain data: its proof's arrays, and the few facts that prove nothing."""

from dataclasses import replace
from typing import Any

from certmetric._catalog import COMPOSED, spec_of
from certmetric._formats.compositions import read_parts, write_parts
from certmetric._formats.fields import Fields, Record, header, without_none
from certmetric._formats.proof import proof_arrays, proof_of
from certmetric._formats.statement import write_statement
from certmetric._model import Params
from certmetric._operators import Family
from certmetric._parts import Term
from certmetric._supervision import MinedPairs
from certmetric.problems import Progress, Solution, Status


def solution_data(solution: Solution, arguments: Record | None = None) -> Record:
    """Return the data that `solution_from` takes. docs/model-files.md describes it.

    `arguments` are those after X with which the method's function builds the problem. They then
    stand for its terms, which can be far larger.
    """
    problem, arrays = solution.problem, proof_arrays(solution)
    if arguments is not None:
        terms = write_statement(problem).keys() - {"method", "X"}
        arrays = {name: value for name, value in arrays.items() if name not in terms}
    mined = getattr(problem, "mined", None)
    return {
        "arrays": arrays,
        "arguments": arguments,
        "given": _given(problem) if problem.method == COMPOSED.name else None,
        "params": dict(problem.params),
        "shift": getattr(problem, "shift", None),
        "mined": mined and dict(vars(mined)),
        "history": [tuple(progress) for progress in solution.history],
        **{name: getattr(solution, name) for name in ("solver", "n_iter", "seconds", "step_gap")},
    }


def _given(problem: Any) -> tuple[Record, list[bool]] | None:
    """A proof fuses hinges, so the terms are kept again as given, which orders the duals."""
    parts = problem.given
    if any(isinstance(part, Family) for part in parts):
        return None
    record = header("problem") | write_parts(problem, parts)
    return without_none(record), [isinstance(p, Term) for p in parts]


def solution_from(data: Record) -> Solution:
    """Build the problem again, and return the solution with the claims that it had."""
    arrays, built = data["arrays"], None
    if data["arguments"] is not None:
        built = spec_of(arrays["method"]).builder(arrays["X"], **data["arguments"])
    proof = proof_of(Fields(arrays, "proof"), built)
    facts: dict[str, Any] = {"params": Params(**data["params"])}
    if data["shift"] is not None:
        facts["shift"] = data["shift"]
    if data["mined"] is not None:
        facts["facts"] = Params(mined=MinedPairs(**data["mined"]))
    if data.get("given") is not None:
        record, are_losses = data["given"]
        kinds = [iter(kind) for kind in read_parts(Fields(record, "problem"), len(proof.problem.X))]
        facts["given"] = tuple(next(kinds[not is_loss]) for is_loss in are_losses)
    problem = replace(proof.problem, **facts)
    return Solution(
        problem=problem,
        point=proof.point,
        multipliers=proof.multipliers,
        step_multipliers=proof.step_multipliers,
        objective=proof.claims.objective,
        lower_bound=proof.claims.lower_bound,
        status=Status(proof.claims.status),
        tol=proof.claims.tol,
        history=tuple(Progress(*progress) for progress in data["history"]),
        **{name: data[name] for name in ("solver", "n_iter", "seconds", "step_gap")},
    )
