"""State as built-in types, so that our classes can move under a pickle."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import fields
from datetime import tzinfo
from typing import Any, TypeAlias, TypeVar

PICKLE_FORMAT = 4
# Until this format, only fitted estimators, curves, rules and reports noted theirs.
LAST_UNMARKED_FORMAT = 3
Shape = TypeVar("Shape", bound=type)
State: TypeAlias = dict[str, Any]
SHAPES: dict[str, Callable[..., Any]] = {}
# What takes a kind of object from one format to the next. See `_migrations`.
MIGRATIONS: dict[tuple[str, int], Callable[[State], State]] = {}
_MARK = "skroc shape"


def storable(shape: Shape) -> Shape:
    """Let `pack` store a NamedTuple or a dataclass, under its lasting name."""
    SHAPES[shape.__name__] = shape
    return shape


def _dict_of(keys: list[Any], values: list[Any]) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


def _frame_of(**parts: Any) -> Any:
    import pandas as pd

    return pd.DataFrame.from_dict(parts, orient="tight")


def _series_of(**parts: Any) -> Any:
    return _frame_of(**parts).iloc[:, 0]


def _time_of(text: str, zone: tzinfo | None) -> Any:
    import pandas as pd

    return pd.Timestamp(text, tz=zone)


SHAPES |= {"dict": _dict_of, "DataFrame": _frame_of}
SHAPES |= {"Series": _series_of, "Timestamp": _time_of}


def _taken_apart(value: Any) -> tuple[str, State] | None:
    """Return the shape and the parts that a value is stored as, if not as itself.

    skops cannot write pandas' tables and times, and reads the key False as True.
    """
    kind, name = type(value), type(value).__name__
    if kind in (dict, OrderedDict, defaultdict):
        return "dict", {"keys": list(value), "values": list(value.values())}
    if kind.__module__.startswith("pandas") and name in ("DataFrame", "Series"):
        return name, (value.to_frame() if name == "Series" else value).to_dict("tight")
    if kind.__module__.startswith("pandas") and name == "Timestamp":
        return name, {"text": value.isoformat(), "zone": value.tzinfo}
    if SHAPES.get(name) is not kind:
        return None
    names = getattr(value, "_fields", None) or [field.name for field in fields(value)]
    return name, {own: getattr(value, own) for own in names}


def pack(value: Any, seen: dict[int, Any] | None = None) -> Any:
    """Replace each storable object with its name and its fields."""
    seen = {} if seen is None else seen  # so that what was shared stays shared
    if type(value) is list:
        return [pack(item, seen) for item in value]
    if id(value) not in seen:
        if (found := _taken_apart(value)) is None:
            return value
        shape, parts = found
        packed = {name: pack(part, seen) for name, part in parts.items()}
        # The value is held too, or a later one could take over its id.
        seen[id(value)] = (_MARK, shape, packed), value
    return seen[id(value)][0]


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
    """Return a stored state, unpacked, in today's format."""
    refuse_newer(found, what)
    for old in range(found, PICKLE_FORMAT):
        if (what, old) in MIGRATIONS:
            state = MIGRATIONS[what, old](state)
    return {name: unpack(value) for name, value in state.items()}
