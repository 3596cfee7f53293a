"""Private state as built-in types, so that our classes can move under a pickle."""

from dataclasses import fields
from typing import Any, TypeVar

PICKLE_FORMAT = 2
Shape = TypeVar("Shape", bound=type)
_SHAPES: dict[str, Any] = {}
_MARK = "skroc shape"


def storable(shape: Shape) -> Shape:
    """Let `pack` store a NamedTuple or a dataclass, under its lasting name."""
    _SHAPES[shape.__name__] = shape
    return shape


def pack(value: Any, seen: dict[int, Any] | None = None) -> Any:
    """Replace each storable object with its name and its fields."""
    seen = {} if seen is None else seen  # so that what was shared stays shared
    if type(value) is list:
        return [pack(item, seen) for item in value]
    if _SHAPES.get(name := type(value).__name__) is not type(value):
        return value
    if id(value) not in seen:
        names = getattr(value, "_fields", None) or [f.name for f in fields(value)]
        seen[id(value)] = _MARK, name, {n: pack(getattr(value, n), seen) for n in names}
    return seen[id(value)]


def unpack(value: Any, seen: dict[int, Any] | None = None) -> Any:
    """Undo `pack`."""
    seen = {} if seen is None else seen
    if type(value) is list:
        return [unpack(item, seen) for item in value]
    if not (type(value) is tuple and len(value) == 3 and str(value[0]) == _MARK):
        return value
    if id(value) not in seen:
        seen[id(value)] = _SHAPES[value[1]](
            **{n: unpack(v, seen) for n, v in value[2].items()}
        )
    return seen[id(value)]


def refuse_newer(found: int, what: str) -> None:
    """Refuse a pickle in a format that this release cannot know."""
    if found > PICKLE_FORMAT:
        raise ValueError(f"This {what} was stored by a newer skroc. Upgrade to it.")
