"""`certmetric gap`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import certmetric
from certmetric import files
from certmetric.cli.data import Data, ReaderOptions
from certmetric.cli.kinds import Kind, check_output
from certmetric.cli.options import Force, Json, MethodOptions, option, switch
from certmetric.cli.output import assignments, print_columns, print_json
from certmetric.cli.posing import ProblemOptions, pose, refuse_options

if TYPE_CHECKING:
    from certmetric._model import Block
    from certmetric._verification import Certificate
    from certmetric.problems import Problem

_ANSWER_SUFFIXES = (".npy", ".npz", ".mat", ".csv", ".txt")
_NUMBERS = (
    "objective",
    "lower_bound",
    "absolute_gap",
    "gap",
    "step_gap",
    "given_objective",
    "infeasibility",
    "distance",
)


def gap(
    data: Data,
    matrix: Annotated[
        Path,
        option("The point: A, or CDML's coefficients (.npy, .npz, .mat, .csv).", "FILE"),
    ],
    posing: ProblemOptions,
    parameters: MethodOptions,
    reading: ReaderOptions,
    factor: Annotated[bool, switch("--factor", "FILE holds L, for A = L^T L.")] = False,
    variable: Annotated[str | None, option("The array in FILE, if it has several.", "NAME")] = None,
    tol: Annotated[float, option("The gap that counts as optimal.", min=0)] = 1e-6,
    max_gap: Annotated[
        float | None,
        option("Exit with 1 if the gap is larger or the point is infeasible.", min=0),
    ] = None,
    time_limit: Annotated[float | None, option("Seconds to spend on the bound.", min=0)] = None,
    proof: Annotated[Path | None, option("Write a proof file for the point.", "FILE")] = None,
    as_json: Json = False,
    force: Force = False,
) -> None:
    """Prove how far your solver's answer is from the optimum.

    DATA is not scaled unless you ask. It may also be a file from `export`, or
    the folder of a suite; then --matrix is a folder of answers, each named as
    its problem is.
    """

    def judge(problem: "Problem", answer: Path) -> "Certificate":
        point = _read_point(problem, answer, variable, is_factor=factor)
        closest = tol if max_gap is None else min(tol, max_gap)
        return certmetric.certify(problem, **point, tol=closest, time_limit=time_limit)

    if Path(data).is_dir():
        refuse_options("a suite states its own problems", posing, parameters, reading)
        if proof is not None:
            raise ValueError("--proof is for one problem, not for a suite")
        reports = _judge_suite(Path(data), matrix, judge)
        (print_json if as_json else _print_suite)(reports)
    else:
        check_output(proof, Kind.PROOF, data, str(matrix), force=force)
        certificate = judge(pose(data, posing, parameters, reading), matrix)
        if proof is not None:
            certificate.save(proof)
        reports = [_report(certificate)]
        (print_json if as_json else _print_one)(reports[0])
    if not all(_passes(report, max_gap) for report in reports):
        raise typer.Exit(1)


def _read_point(
    problem: "Problem", path: Path, variable: str | None, *, is_factor: bool
) -> dict[str, Any]:
    from certmetric._model import bases_of

    bases, further = bases_of(problem), getattr(problem, "further", ())
    point: dict[str, Any] = {}
    if further:
        # A guess could take a further matrix for A.
        variable = variable or ("coef" if bases else "L" if is_factor else "A")
        if path.suffix.lower() not in (".npz", ".mat"):
            names = ", ".join([variable, *(block.name for block in further)])
            raise ValueError(f"{path} must be an .npz or .mat file with the arrays {names}")
        point["values"] = {block.name: _read_unknown(block, path) for block in further}
    values = files.read_matrix(path, name=variable)
    if bases is None:
        return point | {"factor" if is_factor else "matrix": values}
    if is_factor or min(values.shape) > 1:
        raise ValueError(
            f"{problem.method} is judged by its coefficients: {path} must hold one row or column "
            f"of {len(bases.vectors)} numbers"
        )
    return point | {"coef": values.ravel()}


def _read_unknown(block: "Block", path: Path) -> Any:
    """Files hold a scalar as 1 × 1, and coefficients as a row or a column."""
    values = files.read_matrix(path, name=block.name)
    if block.domain.limits:
        return values.squeeze()
    return values.ravel() if block.domain.has_coefficients and 1 in values.shape else values


def _judge_suite(
    suite: Path, answers: Path, judge: Callable[["Problem", Path], "Certificate"]
) -> list[dict[str, Any]]:
    """An answer that is missing or cannot be read fails, and the others are still judged."""
    from certmetric._formats import read_problem

    if not answers.is_dir():
        raise ValueError(f"{suite} is a suite, so --matrix must be a folder of answers")
    reports = []
    for path in sorted(suite.iterdir()):
        problem = read_problem(path)
        if problem is None:
            continue
        named = (answers / (path.stem + suffix) for suffix in _ANSWER_SUFFIXES)
        found = [answer for answer in named if answer.is_file() and not answer.samefile(path)]
        try:
            if len(found) != 1:
                raise ValueError(f"{answers} has {len(found)} answers named {path.stem}, not one")
            report = _report(judge(problem, found[0]))
        except ValueError as error:
            report = {"status": "error", "message": str(error)}
        reports.append({"name": path.stem, **report})
    if not reports:
        raise ValueError(f"{suite} holds no problem files; `certmetric export --suite` writes them")
    return reports


def _report(certificate: "Certificate") -> dict[str, Any]:
    return {
        "method": certificate.problem.method,
        "parameters": dict(certificate.problem.params),
        "status": str(certificate.status),
        "message": certificate.message,
        **{name: getattr(certificate, name) for name in _NUMBERS},
        "violations": certificate.violations,
        "best_objective": certificate.best.objective,
    }


def _target(report: dict[str, Any]) -> float:
    return float(report["gap"] if report["step_gap"] is None else report["step_gap"])


def _passes(report: dict[str, Any], max_gap: float | None) -> bool:
    if report["status"] == "error":
        return False
    return max_gap is None or (report["status"] != "infeasible" and _target(report) <= max_gap)


def _print_one(report: dict[str, Any]) -> None:
    rows = [
        ("problem", ", ".join(filter(None, [report["method"], assignments(report["parameters"])]))),
        ("status", f"{report['status']}. {report['message']}"),
        ("infeasibility", f"{report['infeasibility']:.2g}"),
    ]
    if report["status"] == "infeasible":
        rows.append(("objective as given", f"{report['given_objective']:.12g}"))
    rows += [
        ("objective", f"{report['objective']:.12g}"),
        ("lower bound", f"{report['lower_bound']:.12g}"),
        ("gap", f"{report['gap']:.3g} (absolute {report['absolute_gap']:.3g})"),
    ]
    if report["step_gap"] is not None:
        rows.append(("step gap", f"{report['step_gap']:.3g}"))
    rows.append(("our objective", f"{report['best_objective']:.12g}"))
    rows.append(("distance to ours", f"{report['distance']:.3g} (relative, Frobenius)"))
    print_columns(rows)


def _print_suite(reports: list[dict[str, Any]]) -> None:
    rows = [("problem", "status", "objective", "lower bound", "gap", "distance", "")]
    for report in reports:
        numbers = ("",) * 4
        if report["status"] != "error":
            numbers = (
                f"{report['objective']:.10g}",
                f"{report['lower_bound']:.10g}",
                f"{_target(report):.2g}",
                f"{report['distance']:.2g}",
            )
        note = report["message"] if report["status"] in ("error", "infeasible") else ""
        rows.append((report["name"], report["status"], *numbers, note))
    print_columns(rows)
