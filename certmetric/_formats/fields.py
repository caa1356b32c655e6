"""The named arrays of a problem file or a proof file, each checked as it is read."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certmetric._numerics import Array, Indices, checks, frozen

VERSION = 3

Record = dict[str, Any]


def holds_row_numbers(name: str) -> bool:
    """Tell whether an array of this name counts from `index_base`."""
    pattern = r"edges|(target_|loss\d+_)?pairs|targets|triplets|quadruplets|unlabeled"
    pattern += r"|loss\d+_candidates|loss\d+_part\d+_(pairs|places)"
    return re.fullmatch(pattern, name) is not None


class Fields:
    """Reads arrays by name. MATLAB makes every array 2-D, so shapes are restored here.

    It notes which were read, so that `require_all_read` can refuse a misspelt one.
    """

    def __init__(self, arrays: Mapping[str, Any], kind: str) -> None:
        self._arrays, self._read = dict(arrays), {"index_base"}
        found = self.text("format") if "format" in arrays else ""
        if found != f"certmetric {kind}":
            other = f": it is a {found} file" if found.startswith("certmetric ") else ""
            raise ValueError(f"this is no certmetric {kind} file{other}")
        if self.number("version") not in range(1, VERSION + 1):
            raise ValueError(
                f"the file has format version {self.number('version'):g}, and this certmetric "
                f"reads up to version {VERSION}; upgrade certmetric"
            )
        self.version = int(self.number("version"))

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __setitem__(self, name: str, value: Any) -> None:
        """Add an array, as a reader of an older version does."""
        if name in self:
            raise ValueError(f"format version {self.version} has no {name} for this method")
        self._arrays[name] = value

    def move(self, old: str, new: str) -> None:
        """Give an array a second name, if there is one."""
        if old in self:
            self[new] = self._get(old)

    def allow(self, *names: str) -> None:
        """Let these arrays, on which nothing rests, go unread."""
        self._read.update(names)

    def require_all_read(self) -> None:
        if unknown := sorted(self._arrays.keys() - self._read):
            raise ValueError(
                f"format version {self.version} has no place for {', '.join(unknown[:5]):.200} in "
                "this problem; correct the name, or remove the array"
            )

    def code(self, name: str) -> Any:
        """Return the user's own loss or regulariser of this name, if a pickle holds one."""
        value = self._arrays.get(name)
        return None if isinstance(value, str | np.ndarray) else value

    def scalar(self, name: str) -> Any:
        """Return a number or a text."""
        array = self._get(name)
        if array.size != 1 or array.dtype.kind not in "biufU":
            raise ValueError(f"{name} must be one number or one text")
        return array.item()

    def text(self, name: str) -> str:
        # MATLAB stores an empty text as no text at all.
        return str(self.scalar(name)) if self._get(name).size else ""

    def number(self, name: str) -> float:
        return float(self.floats(name, 1)[0])

    def end(self, name: str) -> float:
        """Return an end of an interval, which may be infinite."""
        value = self.scalar(name)
        return value if value in (-math.inf, math.inf) else self.number(name)

    def positive(self, name: str) -> float:
        return checks.positive(name, self.number(name))

    def nonnegative(self, name: str) -> float:
        return checks.nonnegative(name, self.number(name))

    def floats(self, name: str, *shape: int | None) -> Array:
        """Return finite numbers of this shape, in which None stands for any length."""
        array = self._get(name)
        if array.dtype.kind not in "biuf":
            raise ValueError(f"{name} must hold real numbers, not {array.dtype}")
        if array.size == 0:
            array = np.empty([0, *(length or 0 for length in shape[1:])])
        elif len(shape) == 1 and array.size == max(array.shape, default=1):
            array = array.ravel()
        if array.ndim != len(shape) or any(
            wanted not in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
        ):
            wanted = " × ".join("any" if length is None else str(length) for length in shape)
            raise ValueError(f"{name} must have shape {wanted}, not {array.shape}")
        return frozen(checks.finite_array(name, array, ndim=len(shape)))

    def integers(self, name: str, *shape: int | None, low: int, high: float = math.inf) -> Indices:
        """Return whole numbers from `low` up to but not including `high`."""
        values = self.floats(name, *shape) - self._base(name)
        wrong = (values != np.round(values)) | (values < low) | (values >= min(high, 2**53))
        if wrong.any():
            raise ValueError(f"{name} holds {values[wrong][0]:g}, which is out of range")
        return frozen(values.astype(np.int64))

    def holds(self, name: str, value: Any) -> bool:
        """Tell whether an array has this value."""
        if isinstance(value, str):
            return self.text(name) == value
        return np.array_equal(self._get(name).ravel(), np.ravel(value) + self._base(name))

    def _base(self, name: str) -> float:
        if self.version < 3 and name.endswith("_candidates"):
            return 0  # Release 0.2.0 counted these from 0 in .mat files too.
        return self.number("index_base") if holds_row_numbers(name) and "index_base" in self else 0

    def weights(self, name: str, count: int) -> Array:
        values = self.floats(name, count)
        if np.any(values < 0):
            raise ValueError(f"{name} must not be negative")
        return values

    def signs(self, name: str, count: int) -> Array:
        values = self.floats(name, count)
        if np.any(np.abs(values) != 1):
            raise ValueError(f"{name} must hold only 1 and -1")
        return values

    def symmetric(self, name: str, size: int) -> Array:
        matrix = self.floats(name, size, size)
        if np.any(matrix != matrix.T):
            raise ValueError(f"{name} must be symmetric")
        return matrix

    def _get(self, name: str) -> NDArray[Any]:
        if name not in self._arrays:
            raise ValueError(f"the file lacks {name}")
        self._read.add(name)
        return np.asarray(self._arrays[name])


def numbered(fields: Fields, prefix: str) -> Iterator[str]:
    """Yield as many keys as the file has parts, so that a gap in their numbers is an error."""
    parts = {found[0] for name in fields if (found := re.match(rf"{prefix}\d+(?=_|$)", name))}
    return (f"{prefix}{number}" for number in range(len(parts)))


def without_none(record: Mapping[str, Any], prefix: str = "") -> Record:
    """Put `prefix` before each name. None is stored by leaving its array out."""
    return {prefix + name: value for name, value in record.items() if value is not None}


def header(kind: str) -> Record:
    return {"format": f"certmetric {kind}", "version": VERSION}
