"""Problems and proofs as files, and their checkers. Nothing here imports a solver."""

from certmetric._formats.check import allowance, check_proof
from certmetric._formats.kept_solution import solution_data, solution_from
from certmetric._formats.multipliers import convex_part, write_multipliers
from certmetric._formats.problem_file import read_problem, write_problem
from certmetric._formats.proof import Proof, read_proof, write_proof
from certmetric._formats.statement import write_statement
