"""Write a study's files: runs.csv, the tables, the report and the manifest."""

from collections.abc import Sequence

from certmetric._atomic import write_text
from certmetric.comparisons._engine import TRACE_SECONDS, Case, Cell, Store, Study
from certmetric.comparisons._reports import plots, records
from certmetric.comparisons._reports.html import Plot, Section, page
from certmetric.comparisons._reports.markup import Table, latex, markdown
from certmetric.comparisons._reports.tables import baseline_table, case_table, grid_table
from certmetric.files import write_csv

_MOST_CLASSES_IN_KEY = 30


def write_results(store: Store, title: str, study: Study, leading: Sequence[Section] = ()) -> None:
    """Write every file of a results folder. `leading` comes before the data sets' own sections."""
    rows = records.rows(study)
    write_csv(store.folder / "runs.csv", rows[0], (row.values() for row in rows))
    store.write_manifest(records.manifest(study))
    with plots.styled():
        sections = [
            *_missing(study),
            *leading,
            *(_case_section(case, cells) for case, cells in study.by_case().items()),
            Section("How it was run", [grid_table(study), _versions_table(study)]),
        ]
    tables = [item for section in sections for item in section.items if isinstance(item, Table)]
    write_text(store.folder / "tables.md", markdown(title, tables))
    write_text(store.folder / "tables.tex", latex(tables))
    write_text(store.folder / "report.html", page(title, sections))


def _missing(study: Study) -> list[Section]:
    title = "Data sets that did not run"
    table = Table(title, ["data set", "reason"], list(study.unavailable.items()), n_text=2)
    return [Section(title, [table])] if study.unavailable else []


def _case_section(case: Case, cells: Sequence[Cell]) -> Section:
    items: list[Table | Plot] = [case_table(case, cells)]
    if svg := plots.intervals(cells):
        caption = (
            "Each tick is one split. The dot is their mean, and the bar its 95% interval, "
            "widened for the overlap between splits."
        )
        items.append(Plot(svg, caption))
    if tests := baseline_table(case, cells):
        items.append(tests)
    if svg := plots.convergence(cells):
        caption = (
            "The proven gap against time, for each solver on the problem chosen in the first "
            f"split. The other solvers get as long as the first took, and at least "
            f"{TRACE_SECONDS:g} s. The dashed line is the tolerance."
        )
        items.append(Plot(svg, caption))
    if svg := plots.before_and_after(cells):
        caption = (
            "Test rows of the first split, before and after each learned metric, on their first "
            "two principal axes."
        )
        key = list(zip(case.classes, plots.class_colours(len(case.classes)), strict=True))
        items.append(Plot(svg, caption, key if len(key) <= _MOST_CLASSES_IN_KEY else ()))
    return Section(case.name, items)


def _versions_table(study: Study) -> Table:
    seed = next(iter(study)).case.protocol.seed
    return Table(
        "Seed and versions",
        ["item", "value"],
        [("seed", str(seed)), *records.environment().items()],
        ["The seed fixes every split and each run's random_state, which runs.csv lists."],
        n_text=2,
    )
