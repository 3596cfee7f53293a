"""From a stored state in any earlier format to one in today's.

Each step turns dicts and records into those of the next format. Live objects are built
only after the last, so that no step depends on what our classes are called today.
"""

from skroc._persistence import format_1, format_2, format_3
from skroc._persistence.records import PICKLE_FORMAT, PublicKind, State

_MIGRATIONS = {1: format_1.MIGRATIONS, 2: format_2.MIGRATIONS, 3: format_3.MIGRATIONS}
# Until this format, points, scorers and unfitted estimators did not note theirs.
_LAST_UNMARKED_FORMAT = 3


def migrate(kind: PublicKind, state: State, stored_format: int | None) -> State:
    """Return the state as today's release would have stored it."""
    for old_format in range(stored_format or _LAST_UNMARKED_FORMAT, PICKLE_FORMAT):
        if kind in _MIGRATIONS[old_format]:
            state = _MIGRATIONS[old_format][kind](state)
    return state
