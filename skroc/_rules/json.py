"""A rule as strict, versioned JSON, and back. docs/deploying.md has the format."""

import json
import math
from collections.abc import Sized
from typing import Any, NoReturn, TypeGuard

import numpy as np

from skroc._costs.cost_table import CostTable, abstaining_table
from skroc._rules.calibration import Calibrator
from skroc._rules.rounding import MAX_DIGITS, MIN_DIGITS
from skroc._rules.rule_types import DecisionRule, LeastCost, RuleDefinition, ScoreCuts
from skroc._validation.arrays import Array
from skroc._validation.messages import listed
from skroc._validation.types import Label

_FORMAT = "skroc-rule"
_VERSION = 1
_INFINITIES = {"inf", "-inf"}  # JSON has no such numbers, so they are written as text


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
            what = "a function" if callable(source) else "an array"
            raise ValueError(
                f"{name} is {what}, which {form} cannot hold. Put its values in a "
                "column of X, and give that column's name instead."
            )


def write_rule(rule: RuleDefinition) -> str:
    """Return the JSON text."""
    require_portable(rule, "JSON", takes_arrays=True)
    document: dict[str, object] = {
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
    if rule.digits > MIN_DIGITS:
        document["digits"] = rule.digits
    if isinstance(rule.decision_rule, ScoreCuts):
        document |= _fields_of_cuts(rule.decision_rule, rule.sign)
    else:
        document |= _fields_of_least_cost(rule.decision_rule, rule.table)
    return json.dumps(document, indent=2, allow_nan=False)


def _fields_of_cuts(cuts: ScoreCuts, sign: int) -> dict[str, object]:
    # Here and below, adding 0.0 turns -0.0, which JavaScript drops, into 0.0.
    thresholds = [sign * threshold + 0.0 for threshold in cuts.thresholds]
    return {
        "kind": "cuts",
        "thresholds": [t if math.isfinite(t) else str(t) for t in thresholds],
        "choices": cuts.actions,
    }


def _fields_of_least_cost(rule: LeastCost, table: CostTable) -> dict[str, object]:
    costs = (table.fixed + 0.0).tolist()
    for (true_class, action), (name, source) in table.varying.items():
        costs[true_class][action] = {"column": name if source is None else source}

    parameters = rule.calibrator.parameters
    return {
        "kind": "least_cost",
        "risks": {
            "kind": rule.calibrator.kind,
            "parameters": None if parameters is None else (parameters + 0.0).tolist(),
            "base_rate": rule.calibrator.base_rate,
        },
        "prevalence": rule.prevalence,
        "costs": costs,
        "prices": rule.prices or [0.0] * len(table.actions),
    }


def read_rule(text: str | bytes) -> RuleDefinition:
    """Parse JSON text, refusing all that `write_rule` could not have written."""
    document = _load_document(text)
    try:
        rule = _parse_rule(document)
        _require_round_trip(text, rule)
    except KeyError as error:
        raise ValueError(f"The rule's JSON lacks the field {error}.") from error
    except (TypeError, IndexError, AttributeError, OverflowError) as error:
        raise ValueError(
            f"The rule's JSON has a field of the wrong type: {error}"
        ) from error
    _require(type(document["version"]) is int, "version")
    return rule


def _load_document(text: str | bytes) -> dict[str, Any]:
    """Parse strict JSON, and refuse another format or a newer version."""
    try:
        document = json.loads(
            text, parse_constant=_refuse_constant, object_pairs_hook=_refuse_duplicates
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(
            f"The rule is not valid JSON, or is cut short: {error}"
        ) from error

    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise ValueError(f'This JSON is no skroc rule: it lacks "format": "{_FORMAT}".')
    version = document.get("version")
    if type(version) is int and version > _VERSION:
        raise ValueError(
            f"This rule has version {version} of the format, and so was written by a "
            f"newer skroc than this one, which reads up to {_VERSION}. Upgrade to it."
        )
    return document


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON number.")


def _refuse_duplicates(pairs: list[tuple[str, object]]) -> dict[str, object]:
    document = dict(pairs)
    if len(document) < len(pairs):
        keys = listed(key for key, _ in pairs)
        raise ValueError(f"A field comes twice among {keys}.")
    return document


def _require_round_trip(text: str | bytes, rule: RuleDefinition) -> None:
    """Refuse any field that writing the parsed rule would not give back."""
    # Other tools write a large double as an integer, with other last digits.
    given = json.loads(text, parse_int=float)
    rewritten = json.loads(write_rule(rule), parse_int=float)
    for key in rewritten | given:
        is_in_both = key in given and key in rewritten
        _require(is_in_both and given[key] == rewritten[key], key)


def _parse_rule(document: dict[str, Any]) -> RuleDefinition:
    classes = document["classes"]
    positive = document["positive"]
    actions = document["actions"]
    notes = document["notes"]
    _require(_are_distinct_labels(classes), "classes")
    _require(_are_distinct_labels(actions), "actions")
    is_binary = len(classes) == 2
    _require(
        _is_index(positive, classes) if is_binary else positive is None, "positive"
    )
    _require(type(notes) is list and all(type(note) is str for note in notes), "notes")

    score = document["score"]["name"]
    sign = document["score"]["sign"]
    signs = (1, -1) if is_binary else (1,)  # only a single score can be negated
    _require(isinstance(score, str) and type(sign) is int and sign in signs, "score")

    decision_rule: DecisionRule
    if document["kind"] == "cuts" and is_binary:
        table = CostTable(actions, np.zeros((len(classes), len(actions))), {})
        decision_rule = _parse_cuts(document, actions, sign)
    else:
        _require(document["kind"] == "least_cost", "kind")
        table = _parse_costs(document, classes, actions)
        decision_rule = _parse_least_cost(document, classes, actions, positive)

    digits = document.get("digits", MIN_DIGITS)
    _require(type(digits) is int and digits <= MAX_DIGITS, "digits")
    rule = RuleDefinition(
        classes=classes,
        positive=positive,
        table=table,
        decision_rule=decision_rule,
        score=score,
        sign=sign,
        notes=notes,
        abstains=document.get("abstains") is True,
        digits=digits,
    )
    if rule.abstains:
        _require(_can_abstain(rule), "abstains")
    return rule


def _parse_cuts(document: dict[str, Any], actions: list[Label], sign: int) -> ScoreCuts:
    values = document["thresholds"]
    choices = document["choices"]
    are_numbers = all(value in _INFINITIES or _is_finite(value) for value in values)
    _require(are_numbers, "thresholds")

    thresholds = [sign * float(value) for value in values]
    _require(thresholds == sorted(thresholds), "thresholds")
    _require(len(thresholds) == 1 or all(map(math.isfinite, thresholds)), "thresholds")

    _require(len(choices) == len(thresholds) + 1, "choices")
    _require(all(_is_index(choice, actions) for choice in choices), "choices")
    return ScoreCuts(thresholds, choices)


def _parse_costs(
    document: dict[str, Any], classes: list[Label], actions: list[Label]
) -> CostTable:
    fixed = [list(row) for row in document["costs"]]
    varying = {}
    for true_class, row in enumerate(fixed):
        for action, cell in enumerate(row):
            if isinstance(cell, dict):
                _require(isinstance(cell["column"], str), "costs")
                name = f"The cost of {actions[action]!r} for {classes[true_class]!r}"
                varying[true_class, action] = name, cell["column"]
                row[action] = 0

    shape = len(classes), len(actions)
    return CostTable(actions, _parse_numbers(fixed, "costs", shape), varying)


def _parse_least_cost(
    document: dict[str, Any],
    classes: list[Label],
    actions: list[Label],
    positive: int | None,
) -> LeastCost:
    prices = _parse_numbers(document["prices"], "prices", (len(actions),))
    calibrator = _parse_calibrator(document["risks"], len(classes), positive)
    is_binary = positive is not None

    prevalence = document["prevalence"]
    if prevalence is not None:
        can_reweight = is_binary and calibrator.base_rate is not None
        _require(_is_share(prevalence) and can_reweight, "prevalence")

    flags = is_binary and actions == classes
    return LeastCost(calibrator, prevalence, flags, prices.tolist())


def _parse_calibrator(
    document: dict[str, Any], n_classes: int, positive: int | None
) -> Calibrator:
    method = document["kind"]
    values = document["parameters"]
    base_rate = document["base_rate"]
    _require(
        method in ("as_given", "softmax" if positive is None else "curve"), "risks"
    )
    _require(base_rate is None or _is_share(base_rate), "base_rate")

    parameters = None
    if method == "softmax":
        parameters = _parse_mixture(values, n_classes)
    elif method == "curve":
        parameters = _parse_curve(values)
    return Calibrator(method, parameters, positive, base_rate)


def _parse_mixture(values: object, n_classes: int) -> Array:
    mixture = _parse_numbers(values, "parameters", (None, 3 + n_classes))
    weights, floors, slopes = mixture.T[:3]
    _require(np.min([weights, floors, slopes]) >= 0, "parameters")
    _require(abs(weights.sum() - 1) < 1e-6, "parameters")
    return mixture


def _parse_curve(values: object) -> Array:
    curve = _parse_numbers(values, "parameters", (2, None))
    _, risks = curve
    _require((curve[:, 1:] >= curve[:, :-1]).all(), "parameters")
    _require(risks[0] >= 0 and risks[-1] <= 1 + 1e-12, "parameters")
    return curve


def _parse_numbers(values: object, field: str, shape: tuple[int | None, ...]) -> Array:
    """Return finite numbers of a shape, in which None is any length but 0."""
    cells = np.array(values, dtype=object)
    _require(cells.ndim == len(shape) and cells.size > 0, field)
    for length, wanted in zip(cells.shape, shape, strict=True):
        _require(wanted is None or length == wanted, field)
    _require(all(map(_is_finite, cells.flat)), field)
    return cells.astype(np.float64)


def _can_abstain(rule: RuleDefinition) -> bool:
    """Tell whether a rule does what the sentence of one that abstains would say."""
    if rule.table.actions[:-1] != rule.classes:
        return False
    if isinstance(rule.decision_rule, ScoreCuts):
        # From low scores to high: the negative class, abstaining, the positive class.
        order = [0, 2, 1] if rule.positive else [1, 2, 0]
        used = rule.decision_rule.actions
        return used == [action for action in order if action in used]

    prices = rule.decision_rule.prices or []
    if rule.table.varying or any(prices[:-1]):
        return False
    return np.array_equal(rule.table.fixed, abstaining_table(rule.classes, None).fixed)


def _require(is_valid: bool | np.bool_, field: str) -> None:
    if not is_valid:
        raise ValueError(f"The rule's JSON has an unknown or invalid field: {field!r}.")


def _are_distinct_labels(value: object) -> bool:
    return type(value) is list and len(value) >= 2 and len(set(value)) == len(value)


def _is_index(value: object, among: Sized) -> bool:
    return type(value) is int and 0 <= value < len(among)


def _is_finite(value: object) -> bool:
    return _is_json_number(value) and math.isfinite(value)


def _is_share(value: object) -> bool:
    return _is_json_number(value) and 0 < value < 1


def _is_json_number(value: object) -> TypeGuard[float]:
    return type(value) in (int, float)  # which a boolean is not
