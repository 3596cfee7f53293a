"""The price of a place in a capped action, learnt on held-out or recent rows."""

import numpy as np

from skroc._cv.held_out import HeldOut
from skroc._roc.constraints import Constraints
from skroc._roc.tally import count_scores
from skroc._rules.definition import LeastCost
from skroc._rules.evidence import Evidence, count_each_row_once
from skroc._rules.policy import Policy
from skroc._validation.arrays import Array

# Savings that differ by less than this share of the stakes are equal but for rounding.
_MARGIN = 1e-9
# With several caps, the least step of a price grows by this factor each round. That
# ends a bidding war over one row, which two full queues would pass back and forth.
_GROWTH = 1.25
_MOST_ROUNDS = 150
# A cap of 0 must stop new rows too, whatever they would save. JSON has no infinity.
_PROHIBITIVE = 1e300


def name_of_cap(policy: Policy, action: int) -> str:
    """Return the option that caps an action."""
    if policy.is_flagging and action == policy.positive:
        return "max_positive_rate"
    return f"max_action_rate[{policy.table.actions[action]!r}]"


def choose_prices(
    policy: Policy, evidence: Evidence, held: HeldOut, rule: LeastCost
) -> list[float]:
    """Return prices that fill each cap as far as it allows. No cap means 0."""
    purpose = "A cap that retune(X=...) has priced" if evidence.recent else "A cap"
    expected = rule.expected(held.scores, held.priced(policy.table, purpose))
    prices = np.zeros(expected.shape[1])
    stake = np.ptp(expected, axis=1).mean() or 1
    step = _MARGIN * stake
    prices[[action for action, cap in policy.caps if not cap]] = _PROHIBITIVE
    is_positive = held.is_positive
    for _ in range(_MOST_ROUNDS):
        is_settled = True
        for action, cap in (pair for pair in policy.caps if 0 < pair[1] < 1):
            others = np.delete(expected + prices, action, axis=1).min(axis=1)
            # What each row saves by this action is its score in the queue.
            tally = count_each_row_once(
                held,
                count_scores(is_positive, others - expected[:, action], held.weights),
            )
            limit = Constraints(
                {"max_positive_rate": cap}, policy.constraints.confidence_level
            )
            cuts = tally.cuts()  # recent rows are as in use, and scored by this model
            if evidence.recent is None:
                cuts = evidence.at_worst().cuts_for_limits(
                    tally, policy.prevalence, limit
                )
            try:
                n_places = np.flatnonzero(limit.allowed(cuts))[-1]
            except ValueError as error:
                name = name_of_cap(policy, action)
                raise ValueError(
                    str(error).replace("max_positive_rate", name)
                ) from None
            if (
                n_places < len(tally.scores)
                and (excess := tally.scores[n_places]) >= prices[action]
            ):
                prices[action], is_settled = (
                    excess + max(step, 1e-12 * abs(others).max()),
                    False,
                )
        if is_settled or len(policy.caps) == 1:
            return _centred(prices - prices.min(), expected, stake).tolist()
        step *= _GROWTH
    raise ValueError(
        "No prices keep all the caps of max_action_rate on the held-out rows, since "
        "rows with equal scores and costs must share an action. Loosen a cap."
    )


def _centred(least: Array, expected: Array, stake: float) -> Array:
    """Move each price midway between the last row let in and the first kept out.

    No held-out row changes its action, and rounding cannot change a block of ties.
    """
    actions, prices = np.argmin(expected + least, axis=1), least.copy()
    # How much less each action costs than each other, for the row nearest to leaving.
    leads = np.array(
        [
            (expected - expected[:, [action]])[actions == action].min(
                axis=0, initial=np.inf
            )
            for action in range(len(prices))
        ]
    )
    np.fill_diagonal(leads, np.inf)
    (priced,) = np.nonzero((prices > 0) & (prices < _PROHIBITIVE))
    # One price's room depends on the others, so each has several turns.
    for action in np.tile(priced, len(priced) ** 2):
        low = np.max(prices - leads[:, action], initial=0)
        high = np.min(prices + leads[action])
        prices[action] = (low + high) / 2 if high < np.inf else low + stake / 2
    return prices
