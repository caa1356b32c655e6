"""Turn the label column into text, and warn of labels that are probably slips."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from certmetric.files.cells import clean_text, is_number, is_spreadsheet_error
from certmetric.files.raw import Cell, Column

_UNLABELLED = frozenset(["", "?", "nan", "<na>", "<null>"])
# Among words these may be classes: North America, or no symptoms.
_UNLABELLED_AMONG_NUMBERS = frozenset(["na", "n/a", "null", "none", "-", "."])
_WHOLE_NUMBER = re.compile(r"[+-]?(0|[1-9]\d*)([.,]0*)?|[+-]?\d(\.\d+)?[eE][+-]\d\d")


def label_texts(column: Column) -> NDArray[np.object_]:
    """Return each row's label without padding, or None. 1, 1.0 and +1 are one label."""
    cells = column.cells.tolist()
    texts: dict[Cell, str | None] = {}
    for cell in dict.fromkeys(cell for cell in cells if cell == cell):
        text = clean_text(cell)
        texts[cell] = None if text.lower() in _UNLABELLED or is_spreadsheet_error(text) else text
    words = {text for text in texts.values() if text and not is_number(text)}
    if {word.lower() for word in words} <= _UNLABELLED_AMONG_NUMBERS and any(map(is_number, texts)):
        texts = {
            cell: _whole(text) if text and text not in words else None
            for cell, text in texts.items()
        }
    return np.array([texts.get(cell) for cell in cells], dtype=object)


def warn_of_doubtful_labels(column: Column, labels: NDArray[np.object_]) -> None:
    """Warn of labels that differ only in padding or case, or that may mean "unlabelled"."""
    classes = sorted({label for label in labels if label is not None})
    written = sorted({c for c, label in zip(column.cells, labels, strict=True) if label}, key=str)
    if padded := _alike([cell for cell in written if isinstance(cell, str)], str.strip):
        _warn(f"the labels {padded} differ only in padding, and were taken as one class")
    if cased := _alike(classes, lambda label: " ".join(label.casefold().split())):
        _warn(f"the labels {cased} differ only in case or spacing, and were kept as two classes")
    doubtful = [label for label in classes if label.lower() in ("na", "n/a", "null")]
    if "-1" in classes and not set(classes) <= {"-1", "0", "1"}:
        doubtful.append("-1")
    if doubtful:
        _warn(f"the label {doubtful[0]!r} was taken as a class; an unlabelled row's label is empty")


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


def _warn(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=2)
