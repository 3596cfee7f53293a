"""The modules by which files of formats 1 to 3 name our classes and functions."""

import sys
from collections.abc import Mapping
from types import ModuleType

_OLD_MODULES = (
    "skroc._averaging._aggregator",
    "skroc._curve._cost_space",
    "skroc._curve._operating",
    "skroc._curve._roc",
    "skroc._decision._classifier",
    "skroc._decision._selective",
    "skroc._folds._ensemble",
    "skroc._folds._score_column",
    "skroc._inference._results",
    "skroc._metrics._cost",
    "skroc._metrics._factories",
    "skroc._metrics._ranking",
    "skroc._metrics._scorer",
    "skroc._reports._report",
    "skroc._rules._rule",
)
# The private names in those files. A scorer's migration drops the function it names.
_RENAMED = {
    "CostScorer": "Scorer",
    "RankingScorer": "Scorer",
    "rate_score": "make_rate_scorer",
}


def register_old_paths(public: Mapping[str, object]) -> None:
    """Let pickle and skops find each public object wherever it once was."""
    renamed = {old: public[new] for old, new in _RENAMED.items()}
    for path in _OLD_MODULES:
        package = path.rpartition(".")[0]
        sys.modules.setdefault(package, ModuleType(package))
        sys.modules[path] = ModuleType(path)
        vars(sys.modules[path]).update(public, **renamed)
