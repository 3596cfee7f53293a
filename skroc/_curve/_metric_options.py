"""From a metric's name and its options to the metric."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from .._inputs._options import check_choice, refuse_together
from . import _ranking_metrics  # noqa: F401  (its classes enter METRICS)
from ._measures import ALIASES
from ._metric import METRICS, Metric


def _options_set(given: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the options that are not at their defaults, and refuse a misspelt one."""
    kinds: Any = METRICS.values()
    if unknown := set(given) - _option_names(*kinds):
        raise TypeError(f"Got the unexpected keyword argument {min(unknown)!r}.")
    return {
        name: value
        for name, value in given.items()
        if value is not None and not (name == "normalize" and value is False)
    }


def named_options(
    max_fpr: float | None,
    normalize: bool,
    severity_ratio: float | None,
    cost_prior: str | tuple[float, float] | None,
    prevalence: float | None,
) -> dict[str, Any]:
    """Gather the options that the functions on uncertainty take by name."""
    return {
        "max_fpr": max_fpr,
        "normalize": normalize,
        "severity_ratio": severity_ratio,
        "cost_prior": cost_prior,
        "prevalence": prevalence,
    }


@cache
def _option_names(*kinds: Any) -> set[str]:
    return {option for kind in kinds for option in kind.options()}


def make_metric(name: str, **options: Any) -> Metric:
    """Check a metric's name and options, refusing those of another metric."""
    (metric,) = make_metrics([name], options).values()
    return metric


def make_metrics(
    names: str | Sequence[str], given: Mapping[str, Any]
) -> dict[str, Metric]:
    """Check one name or several. Each option goes to the metrics that have it."""
    kinds, options = {}, _options_set(given)
    for name in names if isinstance(names, list | tuple) and names else [names]:
        own: Any = ALIASES.get(name, name) if isinstance(name, str) else name
        check_choice("metric", own, METRICS)
        kinds[own] = METRICS[own]
    for option in options:
        if not any(option in kind.options() for kind in kinds.values()):
            name, kind = next(iter(kinds.items()))
            raise refuse_together(
                option, f"metric={name!r}", f"the {kind.title} has no such option"
            )
    return {
        name: kind.checked(**{n: v for n, v in options.items() if n in kind.options()})
        for name, kind in kinds.items()
    }
