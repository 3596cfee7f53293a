"""Our private objects as named records, so that no stored file names a private class.

A public object stores its state with `dump_state`. Within it, each object whose class
has `@stored_as(name)` is written as that name and its fields. Such a class can be moved
or renamed freely. Changing its *fields* takes a new format and a migration.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from datetime import tzinfo
from typing import Any, Literal, TypeAlias, TypeVar

PICKLE_FORMAT = 4

State: TypeAlias = dict[str, Any]
PublicKind: TypeAlias = Literal[
    "aggregator", "classifier", "curve", "point", "report", "rule", "scorer"
]
Migrations: TypeAlias = dict[PublicKind, Callable[[State], State]]
Builder = TypeVar("Builder", bound=Callable[..., object])

# A record is stored as the tuple (_MARK, name, fields).
_MARK = "skroc shape"
_BUILDERS: dict[str, Callable[..., object]] = {}
_RECORD_NAMES: dict[object, str] = {}


class Record(dict[str, Any]):
    """The fields of a stored object that has been read, and is not yet built."""

    def __init__(self, name: str, /, **values: object) -> None:
        super().__init__(values)
        self.name = name


def stored_as(name: str) -> Callable[[Builder], Builder]:
    """Give a named tuple or a dataclass its lasting name in stored files.

    A migration may register a function, for a record that it cannot spell out.
    """

    def register(builder: Builder) -> Builder:
        _BUILDERS[name] = builder
        _RECORD_NAMES[builder] = name
        return builder

    return register


def dump_state(kind: PublicKind, state: Mapping[str, object]) -> State:
    """Return a public object's state in built-in types, arrays and public classes."""
    written: dict[int, tuple[object, object]] = {}
    stored = {name: _write(value, written) for name, value in state.items()}
    return stored | {_format_key(kind): PICKLE_FORMAT}


def load_state(kind: PublicKind, stored: Mapping[str, object]) -> State:
    """Undo `dump_state`, of this release or of any earlier one."""
    already_read: dict[int, object] = {}
    state = {name: _read(value, already_read) for name, value in stored.items()}
    stored_format = state.pop(_format_key(kind), None)
    if stored_format is not None and stored_format > PICKLE_FORMAT:
        raise ValueError(f"This {kind} was stored by a newer skroc. Upgrade to it.")
    if stored_format != PICKLE_FORMAT:
        # The migrations use the other packages, all of which import this module.
        from skroc._persistence.migrations import migrate

        state = migrate(kind, state, stored_format)
    return _build(state, {})


def _format_key(kind: PublicKind) -> str:
    """Return where every release looks for the format, and so refuses a newer one."""
    return "format" if kind in ("curve", "report", "rule") else "_format_"


def _write(value: object, written: dict[int, tuple[object, object]]) -> object:
    """Replace each private object with its tuple. What was shared stays shared."""
    if type(value) is list:
        return [_write(item, written) for item in value]
    if id(value) not in written:
        record = _as_record(value)
        if record is None:
            return value
        parts = {name: _write(part, written) for name, part in record.items()}
        # The value is kept alive too, or a later one could take over its id.
        written[id(value)] = (_MARK, record.name, parts), value
    return written[id(value)][0]


def _as_record(value: Any) -> Record | None:
    """Take a value apart, unless it is stored as itself."""
    kind = type(value)
    if kind in _RECORD_NAMES:
        names = (
            [f.name for f in fields(value)] if is_dataclass(value) else value._fields
        )
        return Record(_RECORD_NAMES[kind], **{n: getattr(value, n) for n in names})

    # skops reads the key False as True, and cannot write pandas' tables and times.
    if kind in (dict, OrderedDict, defaultdict):
        return Record("dict", keys=list(value), values=list(value.values()))
    if not kind.__module__.startswith("pandas"):
        return None
    if kind.__name__ == "DataFrame":
        return Record("DataFrame", **value.to_dict("tight"))
    if kind.__name__ == "Series":
        return Record("Series", **value.to_frame().to_dict("tight"))
    if kind.__name__ == "Timestamp":
        return Record("Timestamp", text=value.isoformat(), zone=value.tzinfo)
    return None


def _read(value: Any, already_read: dict[int, object]) -> Any:
    """Turn the stored tuples into records, and restore other libraries' objects."""
    if type(value) is list:
        return [_read(item, already_read) for item in value]
    if not (type(value) is tuple and len(value) == 3 and str(value[0]) == _MARK):
        return value
    if id(value) not in already_read:
        _, name, stored_parts = value
        parts = {key: _read(part, already_read) for key, part in stored_parts.items()}
        if name in _FOREIGN_BUILDERS:
            already_read[id(value)] = _FOREIGN_BUILDERS[name](**parts)
        else:
            already_read[id(value)] = Record(name, **parts)
    return already_read[id(value)]


def _build(value: Any, built: dict[int, object]) -> Any:
    """Turn the records into live objects."""
    if type(value) is list:
        return [_build(item, built) for item in value]
    if type(value) not in (dict, Record):
        return value
    if id(value) not in built:
        parts = {key: _build(part, built) for key, part in value.items()}
        is_record = isinstance(value, Record)
        built[id(value)] = _BUILDERS[value.name](**parts) if is_record else parts
    return built[id(value)]


def _dict(keys: list[object], values: list[object]) -> object:
    return dict(zip(keys, values, strict=True))


def _data_frame(**parts: object) -> Any:
    import pandas as pd

    return pd.DataFrame.from_dict(parts, orient="tight")


def _series(**parts: object) -> object:
    return _data_frame(**parts).iloc[:, 0]


def _timestamp(text: str, zone: tzinfo | None) -> object:
    import pandas as pd

    return pd.Timestamp(text, tz=zone)


_FOREIGN_BUILDERS: dict[str, Callable[..., object]] = {
    "dict": _dict,
    "DataFrame": _data_frame,
    "Series": _series,
    "Timestamp": _timestamp,
}
