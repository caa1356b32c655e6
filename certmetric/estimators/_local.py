"""LocalRLMM: rounds of finding neighbours and solving for them."""

from certmetric import problems
from certmetric._model import Composition
from certmetric._numerics import checks
from certmetric.estimators._base import Learned, MetricLearner, Strength, estimator
from certmetric.estimators._solving import Runner
from certmetric.estimators._training import Training
from certmetric.problems import Solution

# A round that only says where to look for neighbours needs little accuracy.
_GUIDE_TOL = 3e-2


@estimator
class LocalRLMM(MetricLearner):
    """A metric for nearest neighbours that needs no tuning, from labels or triplets.

    Each round finds every row's neighbours under the last round's metric, and solves the convex
    problem `certmetric.problems.localrlmm` for them. The gap holds for the last round's triplets:
    it does not say that no other triplets would give a better metric.

    `scale` is "standard" by default. With more features than rows, the metric is learned within
    the rows' span, and `problem_` and `solution_` are in orthonormal coordinates of that.

    Parameters
    ----------
    reg : float, list of float or "cv"
        λ, the weight of the distance from the prior.
    n_neighbors : int
        A neighbourhood has this many rows of the same class, and 1.5 times as many of others.
    n_rounds : int
        How often to find neighbours and solve.
    random_state : int or None
        The seed for sampling the triplets.
    """

    _builder = problems.localrlmm
    strength = "reg"
    _grid = (300.0, 30.0, 3.0, 0.3)
    # The prior is a full matrix. Outside the span it would add the same to all of a new row's
    # distances from the training rows, so nothing is lost for its neighbours.
    _stays_in_span = True

    reg: Strength = 3.0
    n_neighbors: int = 10
    n_rounds: int = 3
    random_state: int | None = 0
    scale: str | None = "standard"

    def _solve(
        self, training: Training, strength: float, runner: Runner, start: Solution | None
    ) -> Learned:
        n_rounds = checks.count("n_rounds", self.n_rounds)
        problem = self._build(training, strength)
        assert isinstance(problem, Composition)
        rough, last = runner.rough(_GUIDE_TOL), start or problem.prior
        for number in range(1, 1 if training.y is None else n_rounds):
            if rough.seconds_left() == 0:
                break
            last = rough.solve(problem, last)
            runner.say(f"round {number} of {n_rounds}: {last!r}")
            problem = self._build(training, strength, guide=last.matrix)
        solution = runner.solve(problem, last)
        return Learned(solution, solution.factor)
