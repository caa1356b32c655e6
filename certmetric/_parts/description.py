"""What a built-in part tells the printer and the files about itself.

Its `name` is that of its function in `certmetric.terms`. If it has arguments, it is a dataclass
whose fields are those, in that function's order.
"""

from dataclasses import Field, fields, is_dataclass
from typing import Any


def is_built_in(part: object) -> bool:
    is_ours = type(part).__module__.startswith("certmetric.")
    return is_ours and not getattr(part, "_is_opaque", False)


def parameters_of(kind: type) -> list[Field[Any]]:
    """Return a built-in class's fields, but for those that a problem sets by itself."""
    return [field for field in fields(kind) if field.compare] if is_dataclass(kind) else []


def arguments_of(part: object) -> dict[str, Any]:
    """Return a built-in part's arguments by name. A user's part shows none."""
    parameters = parameters_of(type(part)) if is_built_in(part) else []
    return {field.name: getattr(part, field.name) for field in parameters}
