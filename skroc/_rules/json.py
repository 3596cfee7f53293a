"""A rule as strict, versioned JSON, and back. The manual describes the format."""

import json
import math
from typing import Any

import numpy as np

from skroc._costs.cost_table import CostTable, abstaining_table
from skroc._rules.calibration import Calibrator
from skroc._rules.definition import LeastCost, RuleDefinition, ScoreCuts
from skroc._validation.arrays import Array
from skroc._validation.messages import listed
from skroc._validation.options import is_number

_FORMAT, _VERSION = "skroc-rule", 1
_INFINITIES = {"inf": math.inf, "-inf": -math.inf}


def write_rule(rule: RuleDefinition) -> str:
    """Return the JSON text."""
    return json.dumps(_document(rule), indent=2, allow_nan=False)


def require_portable(rule: RuleDefinition, form: str, *, takes_arrays: bool) -> None:
    """Refuse labels and costs that cannot leave Python."""
    for label in (*rule.classes, *rule.table.actions):
        if not isinstance(label, str | int | float):
            raise ValueError(
                f"{form} holds labels that are text, numbers or booleans; got "
                f"{label!r}."
            )
    for name, source in rule.table.varying.values():
        if callable(source) or (source is None and not takes_arrays):
            kind = "a function" if callable(source) else "an array"
            raise ValueError(
                f"{name} is {kind}, which {form} cannot hold. Put its values in a "
                "column of X, and give that column's name instead."
            )


def _document(rule: RuleDefinition) -> dict[str, Any]:
    require_portable(rule, "JSON", takes_arrays=True)
    document = {
        "format": _FORMAT,
        "version": _VERSION,
        "classes": rule.classes,
        "positive": rule.positive,
        "actions": rule.table.actions,
        "score": {"name": rule.score, "sign": rule.sign},
        "notes": rule.notes,
    }
    if rule.abstains:
        document["abstains"] = True
    if isinstance(kind := rule.kind, ScoreCuts):
        thresholds = (rule.sign * threshold + 0.0 for threshold in kind.thresholds)
        return document | {
            "kind": "cuts",
            "thresholds": [t if math.isfinite(t) else str(t) for t in thresholds],
            "choices": kind.actions,
        }
    costs = (rule.table.fixed + 0.0).tolist()  # without -0.0, which JavaScript drops
    for (true, action), (name, source) in rule.table.varying.items():
        costs[true][action] = {"column": name if source is None else source}
    parameters = kind.risks.parameters
    return document | {
        "kind": "least_cost",
        "risks": {
            "kind": kind.risks.kind,
            "parameters": None if parameters is None else (parameters + 0.0).tolist(),
            "base_rate": kind.risks.base_rate,
        },
        "prevalence": kind.prevalence,
        "costs": costs,
        "prices": kind.prices or [0.0] * len(rule.table.actions),
    }


def read_rule(text: str | bytes) -> RuleDefinition:
    """Parse JSON text, refusing all that `write_rule` could not have written."""
    try:
        document = json.loads(
            text, parse_constant=_refuse_constant, object_pairs_hook=_unique
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(
            f"The rule is not valid JSON, or is cut short: {error}"
        ) from error
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise ValueError(f'This JSON is no skroc rule: it lacks "format": "{_FORMAT}".')
    if type(version := document.get("version")) is int and version > _VERSION:
        raise ValueError(
            f"This rule has version {version} of the format, and so was written by a "
            f"newer skroc than this one, which reads up to {_VERSION}. Upgrade to it."
        )
    try:
        rule = _parse(document)
        if document.get("abstains") is True:
            _require(_can_abstain(rule), "abstains")
            rule = rule._replace(abstains=True)
        # Other tools write a large double as an integer, with other last digits.
        given, again = (
            json.loads(t, parse_int=float) for t in (text, write_rule(rule))
        )
        odd = [
            key for key in again | given if again.get(key, ...) != given.get(key, ...)
        ]
        _require(not odd and type(version) is int, next(iter(odd), "version"))
    except KeyError as error:
        raise ValueError(f"The rule's JSON lacks the field {error}.") from error
    except (TypeError, IndexError, AttributeError, OverflowError) as error:
        raise ValueError(
            f"The rule's JSON has a field of the wrong type: {error}"
        ) from error
    return rule


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is no JSON number.")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError(
            f"A field comes twice among {listed(key for key, _ in pairs)}."
        )
    return found


def _require(holds: Any, name: str) -> None:
    if not holds:
        raise ValueError(f"The rule's JSON has an unknown or invalid field: {name!r}.")


def _numbers(values: Any, name: str, shape: tuple[int | None, ...]) -> Array:
    """Return finite numbers of a shape, in which None is any length but 0."""
    cells = np.array(values, dtype=object)
    fits = cells.ndim == len(shape) and all(
        n == (wanted or n) > 0 for n, wanted in zip(cells.shape, shape, strict=True)
    )
    _require(
        fits and all(is_number(cell) and math.isfinite(cell) for cell in cells.flat),
        name,
    )
    return cells.astype(np.float64)


def _is_position(value: Any, among: list[Any]) -> bool:
    return type(value) is int and 0 <= value < len(among)


def _parse(document: dict[str, Any]) -> RuleDefinition:
    classes, positive, actions, notes = (
        document[n] for n in ("classes", "positive", "actions", "notes")
    )
    for name, labels in [("classes", classes), ("actions", actions)]:
        _require(type(labels) is list and 2 <= len(labels) == len(set(labels)), name)
    _require(
        _is_position(positive, classes) if len(classes) == 2 else positive is None,
        "positive",
    )
    _require(
        type(notes) is list and all(isinstance(note, str) for note in notes), "notes"
    )
    score, sign = document["score"]["name"], document["score"]["sign"]
    signs = (1,) if positive is None else (1, -1)  # only a single score can be negated
    _require(isinstance(score, str) and type(sign) is int and sign in signs, "score")
    kinds = ["least_cost"] if positive is None else ["least_cost", "cuts"]
    _require(document["kind"] in kinds, "kind")
    table = CostTable(actions, np.zeros((len(classes), len(actions))), {})
    if document["kind"] == "cuts":
        cuts, choices = document["thresholds"], document["choices"]
        _require(
            all(t in _INFINITIES or (is_number(t) and math.isfinite(t)) for t in cuts),
            "thresholds",
        )
        thresholds = [sign * float(t) for t in cuts]
        _require(
            thresholds == sorted(thresholds)
            and (len(cuts) == 1 or np.isfinite(thresholds).all()),
            "thresholds",
        )
        _require(
            len(choices) == len(cuts) + 1
            and all(_is_position(c, actions) for c in choices),
            "choices",
        )
        return RuleDefinition(
            classes, positive, table, ScoreCuts(thresholds, choices), score, sign, notes
        )
    fixed = [list(row) for row in document["costs"]]
    for true, row in enumerate(fixed):
        for action, cell in enumerate(row):
            if isinstance(cell, dict):
                _require(isinstance(cell["column"], str), "costs")
                name = f"The cost of {actions[action]!r} for {classes[true]!r}"
                table.varying[true, action], row[action] = (name, cell["column"]), 0
    table = table._replace(fixed=_numbers(fixed, "costs", table.fixed.shape))
    prices = _numbers(document["prices"], "prices", (len(actions),)).tolist()
    risks = _parse_risks(document["risks"], len(classes), positive)
    prevalence = document["prevalence"]
    _require(
        prevalence is None
        or (_is_share(prevalence) and positive is not None and risks.base_rate),
        "prevalence",
    )
    kind = LeastCost(
        risks, prevalence, positive is not None and actions == classes, prices
    )
    return RuleDefinition(classes, positive, table, kind, score, sign, notes)


def _can_abstain(rule: RuleDefinition) -> bool:
    """Tell whether a rule is what the sentence of one that abstains would say."""
    if rule.table.actions[:-1] != rule.classes:
        return False
    if isinstance(kind := rule.kind, ScoreCuts):
        rising = [0, 2, 1] if rule.positive else [1, 2, 0]
        return kind.actions == [action for action in rising if action in kind.actions]
    errors = abstaining_table(rule.classes, None).fixed
    is_plain = not (rule.table.varying or any((kind.prices or [])[:-1]))
    return is_plain and np.array_equal(rule.table.fixed, errors)


def _is_share(value: Any) -> bool:
    return is_number(value) and 0 < value < 1


def _parse_risks(
    document: dict[str, Any], n_classes: int, positive: int | None
) -> Calibrator:
    kind, parameters, base_rate = (
        document[n] for n in ("kind", "parameters", "base_rate")
    )
    _require(kind in ("as_given", "softmax" if positive is None else "curve"), "risks")
    _require(base_rate is None or _is_share(base_rate), "base_rate")
    if kind == "as_given":
        return Calibrator(kind, None, positive, base_rate)
    if kind == "softmax":
        parameters = _numbers(parameters, "parameters", (None, 3 + n_classes))
        is_valid = (
            parameters[:, :3].min() >= 0 and abs(parameters[:, 0].sum() - 1) < 1e-6
        )
    else:
        parameters = _numbers(parameters, "parameters", (2, None))
        is_valid = (parameters[:, 1:] >= parameters[:, :-1]).all() and 0 <= parameters[
            1, 0
        ] <= parameters[1, -1] <= 1 + 1e-12
    _require(is_valid, "parameters")
    return Calibrator(kind, parameters, positive, base_rate)
