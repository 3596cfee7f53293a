"""Private state as built-in types, so that our classes can move under a pickle."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, TypeAlias, TypeVar

PICKLE_FORMAT = 3
Shape = TypeVar("Shape", bound=type)
State: TypeAlias = dict[str, Any]
SHAPES: dict[str, Callable[..., Any]] = {}
# What brings a kind of object up to date from an older format. See `_migrations`.
MIGRATIONS: dict[tuple[str, int], Callable[[State], State]] = {}
_MARK = "skroc shape"


def storable(shape: Shape) -> Shape:
    """Let `pack` store a NamedTuple or a dataclass, under its lasting name."""
    SHAPES[shape.__name__] = shape
    return shape


def _dict_of(keys: list[Any], values: list[Any]) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


SHAPES["dict"] = _dict_of


def pack(value: Any, seen: dict[int, Any] | None = None) -> Any:
    """Replace each storable object with its name and its fields."""
    seen = {} if seen is None else seen  # so that what was shared stays shared
    name = type(value).__name__
    if type(value) is list:
        return [pack(item, seen) for item in value]
    if type(value) is dict:  # skops writes only text as keys
        values = pack(list(value.values()), seen)
        return _MARK, name, {"keys": list(value), "values": values}
    if SHAPES.get(name) is not type(value):
        return value
    if id(value) not in seen:
        names = getattr(value, "_fields", None) or [f.name for f in fields(value)]
        seen[id(value)] = _MARK, name, {n: pack(getattr(value, n), seen) for n in names}
    return seen[id(value)]


def unpack(value: Any, shapes: Mapping[str, Callable[..., Any]] = SHAPES) -> Any:
    """Undo `pack`."""
    seen: dict[int, Any] = {}

    def opened(item: Any) -> Any:
        if type(item) is list:
            return [opened(own) for own in item]
        if not (type(item) is tuple and len(item) == 3 and str(item[0]) == _MARK):
            return item
        if id(item) not in seen:
            seen[id(item)] = shapes[item[1]](
                **{n: opened(v) for n, v in item[2].items()}
            )
        return seen[id(item)]

    return opened(value)


def refuse_newer(found: int, what: str) -> None:
    """Refuse a pickle in a format that this release cannot know."""
    if found > PICKLE_FORMAT:
        raise ValueError(f"This {what} was stored by a newer skroc. Upgrade to it.")


def migrated(what: str, found: int, state: State) -> State:
    """Return a stored state in today's format."""
    refuse_newer(found, what)
    return MIGRATIONS[what, found](state) if (what, found) in MIGRATIONS else state
