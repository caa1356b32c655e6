"""Problem files: a problem with its optimum, as .npz or .mat, for solvers in other languages."""

from pathlib import Path

import numpy as np

from certmetric._atomic import atomic_writer
from certmetric._formats.compositions import without_code
from certmetric._formats.fields import Fields, Record, header, holds_row_numbers, numbered
from certmetric._formats.multipliers import convex_part
from certmetric._formats.presets import PAPER_NAMES
from certmetric._formats.proof import proof_of, write_result
from certmetric._formats.statement import read_statement, require_consistent, write_statement
from certmetric.files import errors_naming, parse_mat, parse_npz, read_bytes
from certmetric.problems import Problem, Solution

SUFFIXES = (".npz", ".mat")

# Beyond these, the labels stand for the hinges and the factor for the matrix.
MAX_LISTED_HINGES = 5_000_000
MAX_MATRIX_FEATURES = 2_000


def write_problem(path: Path, solution: Solution) -> None:
    """Write `solution`'s problem and point, in the format that `path`'s suffix names."""
    problem, convex = solution.problem, convex_part(solution.problem)
    can_list = convex is None or convex.hinges.size <= MAX_LISTED_HINGES
    record = header("problem") | without_code(write_statement(problem, listed=can_list))
    record |= _by_paper_names(problem, record) | write_result(solution)
    if problem.n_features <= MAX_MATRIX_FEATURES:
        record["matrix"] = solution.matrix
    with atomic_writer(path) as stream:
        if path.suffix.lower() == ".mat":
            from scipy.io import savemat

            savemat(stream, _for_matlab(record), do_compression=True, oned_as="column")
        else:
            np.savez_compressed(stream, index_base=0, **record)


def read_problem(path: Path) -> Problem | None:
    """Return the problem in a problem file or a proof file, or None if `path` is neither."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return None
    with errors_naming(path), np.errstate(all="ignore"):
        arrays = (parse_mat if path.suffix.lower() == ".mat" else parse_npz)(read_bytes(path))
        found = str(arrays["format"].flat[0]) if np.size(arrays.get("format", ())) == 1 else ""
        if found not in ("certmetric problem", "certmetric proof"):
            return None
        fields = Fields(arrays, found.removeprefix("certmetric "))
        if found == "certmetric proof":
            problem = proof_of(fields).problem
        else:
            problem = read_statement(fields)[0]
            fields.allow("factor", "coef", "matrix", "objective", "lower_bound", "status", "tol")
            for key in numbered(fields, "unknown"):
                fields.allow(f"{key}_factor", f"{key}_coef")
            for name, value in _by_paper_names(problem, write_statement(problem)).items():
                if name in fields and not fields.holds(name, value):
                    raise ValueError(f"{name} contradicts {PAPER_NAMES[problem.method][name]}")
        fields.require_all_read()
        require_consistent(problem, fields)
        return problem


def _by_paper_names(problem: Problem, record: Record) -> Record:
    """Return the arrays that a solver for this one method reads, by its paper's names."""
    identity = {"prior": np.eye(problem.n_features)} if problem.method == "itml" else {}
    names = PAPER_NAMES.get(problem.method, {})
    return identity | {own: record[name] for own, name in names.items() if name in record}


def _for_matlab(record: Record) -> Record:
    """Count rows from 1, and store doubles: MATLAB's arithmetic on integer types rounds."""
    converted: Record = {"index_base": 1.0}
    for name, value in record.items():
        if not isinstance(value, str):
            value = np.asarray(value, dtype=np.float64) + holds_row_numbers(name)
        converted[name] = value
    return converted
