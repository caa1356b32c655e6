"""Python values as JSON, with their arrays kept beside it. docs/model-files.md has the rules."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def encode(value: Any, name: str, arrays: Arrays) -> Any:
    """Return `value` in a form that JSON holds. Arrays go into `arrays`, under `name`."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple | range):
        items = [encode(item, f"{name}.{i}", arrays) for i, item in enumerate(value)]
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: encode(item, f"{name}.{key}", arrays) for key, item in value.items()}}
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind in "OT":
            return {"objects": encode(array.tolist(), name, arrays)}
        arrays[name] = array
        return {"array": name}
    raise ValueError(
        f"cannot save {name.partition('.')[0]}: a model file holds numbers, text and arrays, "
        f"and this is of type {type(value).__name__}"
    )


def decode(stored: Any, arrays: Arrays) -> Any:
    """Undo `encode`."""
    match stored:
        case list():
            return [decode(item, arrays) for item in stored]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(decode(items, arrays))
        case {"dict": dict(items)}:
            return {key: decode(item, arrays) for key, item in items.items()}
        case {"objects": list(items)}:
            return np.array(decode(items, arrays), dtype=object)
        case {"array": str(name)}:
            if name not in arrays:
                raise ValueError(f"the array {name} is absent")
            return arrays[name]
        case dict():
            raise ValueError("a value is of an unknown kind")
    return stored
