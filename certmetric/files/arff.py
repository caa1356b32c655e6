"""Read ARFF, dense or sparse, and its dialect KEEL.

SciPy's reader takes neither KEEL, string attributes, sparse rows nor accented labels, and ignores
surplus cells. The csv module takes only one of ARFF's two quotation marks.
"""

import re

import numpy as np

from certmetric.files.cells import clean_text
from certmetric.files.limits import check_text_cells
from certmetric.files.raw import RawTable, counted, listed, named_columns, quoted

_START = re.compile(r"^[ \t]*@(relation|attribute)\s", re.IGNORECASE | re.MULTILINE)
_QUOTED = r"'(?:\\.|[^'\\])*'|\"(?:\\.|[^\"\\])*\""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_OUTPUT = re.compile(r"@outputs?\s+(.+)", re.IGNORECASE)
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*")
_SPARSE_ENTRY = re.compile(rf"\s*(\d+)\s+({_QUOTED}|[^,]+)\s*(?:,|$)")


def is_arff(text: str) -> bool:
    return _START.search(text, 0, 2**20) is not None


def parse_arff(lines: list[str]) -> RawTable:
    """Return the table. Its label is KEEL's output, or else a nominal last attribute."""
    numbered = [(number, _content(line)) for number, line in enumerate(lines, 1)]
    numbered = [(number, line) for number, line in numbered if line]
    at = next((i for i, (_, line) in enumerate(numbered) if line.lower() == "@data"), None)
    if at is None:
        raise ValueError("it declares attributes as ARFF and KEEL do, but has no @data line")
    names, kinds, output = _declarations(numbered[:at])
    body = numbered[at + 1 :]
    check_text_cells(len(body) * len(names))
    # A sparse row leaves out zeros, and zero stands for a nominal attribute's first value.
    values = [_split(kind.strip("{} ")) if kind[0] == "{" else [] for kind in kinds]
    defaults = [declared[0] if declared else "0" for declared in values]
    grid = np.empty((len(body), len(names)), dtype=object)
    for index, (number, line) in enumerate(body):
        cells = _sparse_row(number, line, defaults) if line[0] == "{" else _split(line)
        while len(cells) > len(names) and not cells[-1]:
            cells.pop()
        if len(cells) != len(names):
            raise ValueError(
                f"line {number} has {counted(len(cells), 'cell')}, but the header declares "
                f"{counted(len(names), 'attribute')}"
            )
        grid[index] = cells
    columns = named_columns(names, grid.T)
    for column, own in zip(columns, values, strict=True):
        column.declared = [clean_text(value) for value in own if value not in ("", "?")]
    nominal = [column for column in columns if column.declared]
    declared = [column for column in columns if column.name == output]
    if not declared and nominal in ([columns[0]], [columns[-1]]):
        declared = nominal
    coded = [column.name for column in nominal if column not in (*declared, columns[-1])]
    table = RawTable(columns, [number for number, _ in body], label=next(iter(declared), None))
    if coded:
        table.notes.append(f"as features, the nominal attributes {listed(coded)} count as numbers")
    return table


def _content(line: str) -> str:
    match = _BEFORE_COMMENT.match(line) if "%" in line else None
    return "" if line.startswith("```") else (match[0] if match else line).strip()


def _declarations(header: list[tuple[int, str]]) -> tuple[list[str], list[str], str | None]:
    names, kinds, output = [], [], None
    for number, line in header:
        if attribute := _ATTRIBUTE.match(line):
            if attribute[2].lower().startswith("relational"):
                raise ValueError(f"line {number}: relational attributes are not read")
            names.append(clean_text(_unquoted(attribute[1])))
            kinds.append(attribute[2])
        elif line.lower().startswith("@attribute"):
            raise ValueError(f"line {number}: {quoted(line)} needs a name and a type")
        elif declared := _OUTPUT.match(line):
            output = clean_text(_unquoted(declared[1]))
    if not names:
        raise ValueError("no @attribute is declared above @data")
    return names, kinds, output


def _split(line: str) -> list[str]:
    if "'" not in line and '"' not in line:
        return [cell.strip() for cell in line.split("," if "," in line else None)]
    gap = "," if "," in re.sub(_QUOTED, "", line) else r"\s"
    cells = re.findall(rf"(?:^|{gap})\s*((?:{_QUOTED})?[^{gap}]*)", line)
    return [_unquoted(cell) for cell in cells]


def _sparse_row(number: int, line: str, defaults: list[str]) -> list[str]:
    cells = list(defaults)
    inside = line[1:-1].strip()
    entries = _SPARSE_ENTRY.findall(inside)
    well_formed = line.endswith("}") and not _SPARSE_ENTRY.sub("", inside)
    if not well_formed or any(int(index) >= len(cells) for index, _ in entries):
        raise ValueError(f"line {number} is not a sparse row of the declared attributes")
    for index, value in entries:
        cells[int(index)] = _unquoted(value)
    return cells


def _unquoted(text: str) -> str:
    text = text.strip()
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if re.fullmatch(_QUOTED, text) else text
