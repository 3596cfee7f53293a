"""Names for the types of argument that many functions take."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

# A class, an action or a segment, as the user names it.
Label: TypeAlias = Hashable
# X goes to the user's own model as it came, so anything will do.
Features: TypeAlias = Any
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None
# An array in the order of the classes, a data frame, or {true: {action: cost}}.
CostMatrix: TypeAlias = ArrayLike | Mapping[Any, Mapping[Any, object]]
