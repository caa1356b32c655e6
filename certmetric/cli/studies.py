"""What `compare` and `reproduce` share: where runs are done, and how a study ends."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from certmetric.cli.cluster import Scheduler, connected
from certmetric.cli.errors import complain, tell
from certmetric.cli.options import option

if TYPE_CHECKING:
    from certmetric.comparisons._engine import Executor, Study
    from certmetric.comparisons._reports import Table


_option = partial(option, rich_help_panel="Running")


@dataclass(frozen=True)
class RunningOptions:
    """How and where a study runs."""

    search: Annotated[
        Literal["staged", "full"],
        _option("Tune one parameter at a time, or try every combination."),
    ] = "staged"
    seed: Annotated[int, _option("Fixes the splits and all draws.", "N", min=0)] = 0
    transductive: Annotated[
        bool, _option("Let methods see the test rows, without labels.", None, "--transductive")
    ] = False
    jobs: Annotated[
        int | None,
        _option(
            "Processes; -1 is one per core. By default 1 for compare and -1 for reproduce.", "N"
        ),
    ] = None
    scheduler: Scheduler = None

    def settings(self) -> dict[str, Any]:
        """Return those options that belong to the protocol, since they decide the results."""
        return {"search": self.search, "seed": self.seed, "transductive": self.transductive}


@contextmanager
def executing(running: RunningOptions, out: Path | None, *, jobs: int) -> Iterator["Executor"]:
    """Yield where to do the runs, by default in `jobs` processes. On Ctrl-C, say what is kept."""
    from certmetric.comparisons._engine import Executor

    default = jobs if running.scheduler is None else 1
    try:
        with connected(running.scheduler) as client:
            yield Executor(default if running.jobs is None else running.jobs, client)
    except KeyboardInterrupt:
        if out is not None:
            tell(f"interrupted: the finished runs are in {out}, and the same command resumes")
        raise


def conclude(study: "Study", tables: Iterable["Table"], out: Path | None) -> None:
    """Print the tables, and exit with 1 if any run or data set is missing from them."""
    from rich.console import Console

    from certmetric.comparisons._reports import show

    show(tables, Console(highlight=False))
    if out is not None:
        tell(f"wrote {out / 'report.html'}, with runs.csv, the tables and the figures beside it")
    for cell in study:
        if cell.failures:
            why = cell.failures[0].message
            complain(f"{cell.recipe.title} failed on {cell.case.name}: {why}")
    if study.unavailable:
        complain(f"these data sets did not run: {', '.join(study.unavailable)}")
    if not study.is_complete:
        raise typer.Exit(1)
