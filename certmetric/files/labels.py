"""Turn the label column into text, and warn of labels that are probably slips."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from certmetric.files.cells import clean_text, folded, is_missing, is_null, is_number, is_text
from certmetric.files.raw import Column, RawTable, counted, listed, quoted, warn

_WHOLE_NUMBER = re.compile(r"[+-]?(0|[1-9]\d*)([.,]0*)?|[+-]?\d(\.\d+)?[eE][+-]\d\d")


def label_texts(column: Column) -> NDArray[np.object_]:
    """Return each row's label without padding, or None. 1, 1.0 and +1 are one label."""
    cells = column.cells.tolist()
    texts = {cell: clean_text(cell) for cell in set(cells) if cell == cell}
    # Among words, NA and none may be classes: North America, or no symptoms.
    numeric = any(map(is_number, texts.values())) and not any(map(is_text, texts.values()))
    unlabelled = is_missing if numeric else is_null
    labels = {
        cell: _whole(text) if numeric else text
        for cell, text in texts.items()
        if text in column.declared or not unlabelled(text)
    }
    return np.array([labels.get(cell) for cell in cells], dtype=object)


def report_doubtful_labels(raw: RawTable, column: Column, labels: NDArray[np.object_]) -> None:
    """Point out labels that differ only in spelling, or that may mean "unlabelled"."""
    classes = sorted(set(labels) - {None})
    written = {c: label for c, label in zip(column.cells, labels, strict=True) if type(c) is str}
    if padded := _alike(sorted(cell for cell in written if written[cell]), str.strip):
        warn(f"the labels {padded} differ only in padding, and were taken as one class")
    if cased := _alike(classes, folded):
        warn(f"the labels {cased} differ only in case, spacing or typography, and are two classes")
    if markers := {cell.strip() for cell in written if not written[cell]} - {"", "?"}:
        raw.notes.append(f"took {listed([*map(quoted, sorted(markers))])} to mean no label")
    odd = [c for c in classes if (is_missing(c) and c != "none") or re.match(r"#[^\W\d_a-z]", c)]
    if "-1" in classes and not set(classes) <= {"-1", "0", "1"}:
        odd.append("-1")
    odd = [label for label in odd if label not in column.declared]
    if odd and not all(label.startswith("#") for label in classes):
        warn(
            f"the label {odd[0]!r} was taken as a class; "
            f"if it means no label, give --missing-value {shlex.quote(odd[0])}"
        )


def warn_of_single_rows(raw: RawTable, labels: NDArray[np.object_]) -> None:
    """Warn of classes with one row: a misread header, total or marker usually ends as one."""
    sizes = Counter(labels)
    if rows := [row for row, label in enumerate(labels) if label and sizes[label] == 1]:
        places = "; ".join(f"{quoted(labels[row])} in {raw.place(row)}" for row in rows[:3])
        is_first = rows[0] == 0 and raw.lines and not raw.has_header
        option = "--header if it holds names" if is_first else "--missing-value if it is no label"
        warn(f"{counted(len(rows), 'class')} with a single row: {places}; give {option}")


def _whole(text: str) -> str:
    if not _WHOLE_NUMBER.fullmatch(text):
        return text
    if "e" in text.lower():
        return clean_text(float(text))
    # 1,000 and 1.000 may be a thousand, but then are still a label of their own.
    return text if re.search(r",000$", text) else str(int(re.split("[.,]", text)[0]))


def _alike(labels: Iterable[str], key: Callable[[str], str]) -> str:
    groups = defaultdict(list)
    for label in labels:
        groups[key(label)].append(label)
    clashes = [" and ".join(map(repr, group)) for group in groups.values() if len(group) > 1]
    return ", ".join(clashes[:3]) + (", …" if clashes[3:] else "")
