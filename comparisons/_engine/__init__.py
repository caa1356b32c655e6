"""Runs a study: splits, tuning, scores, and the store that lets it resume."""

from certmetric.comparisons._engine.encoding import encoded, is_continuous
from certmetric.comparisons._engine.executors import Executor
from certmetric.comparisons._engine.fingerprint import versions
from certmetric.comparisons._engine.illustrate import TRACE_SECONDS
from certmetric.comparisons._engine.protocol import ISOLET_PREPARATION, Case, Protocol, prepare
from certmetric.comparisons._engine.recipe import Grid, Method, PrincipalLMNN, Recipe
from certmetric.comparisons._engine.run import plain
from certmetric.comparisons._engine.scores import Part, score_named
from certmetric.comparisons._engine.store import Store
from certmetric.comparisons._engine.study import Cell, Study, conduct
from certmetric.comparisons._engine.tuning import SEARCH_TOL, short_cuts
