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


def pack(value: Any) -> Any:
    """Replace each storable object with its name and its fields."""
    if _SHAPES.get(name := type(value).__name__) is type(value):
        names = getattr(value, "_fields", None) or [f.name for f in fields(value)]
        return _MARK, name, {field: pack(getattr(value, field)) for field in names}
    return list(map(pack, value)) if type(value) is list else value


def unpack(value: Any) -> Any:
    """Undo `pack`."""
    if type(value) is tuple and len(value) == 3 and str(value[0]) == _MARK:
        return _SHAPES[value[1]](**{k: unpack(v) for k, v in value[2].items()})
    return list(map(unpack, value)) if type(value) is list else value


def refuse_newer(found: int, what: str) -> None:
    """Refuse a pickle in a format that this release cannot know."""
    if found > PICKLE_FORMAT:
        raise ValueError(f"This {what} was stored by a newer skroc. Upgrade to it.")
