"""Shadow prices, which keep capped actions within their caps.

A capped action's price, which is the Lagrange multiplier of its cap, is added to its
expected cost for every row. Prices are learnt on held-out or recent rows.
"""

import numpy as np

from skroc._cv.held_out import HeldOut
from skroc._roc.constraints import Constraints
from skroc._roc.tally import Tally, count_scores
from skroc._rules.evidence import Evidence, count_each_row_once
from skroc._rules.policy import Policy
from skroc._rules.rule_types import LeastCost
from skroc._validation.arrays import Array

# Savings that differ by less than this share of the stakes are equal but for rounding.
_TOLERANCE = 1e-9
# With several caps, the least step of a price grows by this factor each round. That
# ends a bidding war over one row, which two full actions would pass back and forth.
_STEP_GROWTH = 1.25
_MAX_ROUNDS = 150
# A cap of 0 must stop new rows too, whatever they would save. JSON has no infinity.
_PROHIBITIVE_PRICE = 1e300


def name_of_cap(policy: Policy, action: int) -> str:
    """Return the option that caps an action."""
    if policy.is_flagging and action == policy.positive:
        return "max_positive_rate"
    return f"max_action_rate[{policy.table.actions[action]!r}]"


def choose_prices(
    policy: Policy, evidence: Evidence, rows: HeldOut, rule: LeastCost
) -> list[float]:
    """Return prices that fill each cap as far as it allows. No cap means 0.

    As in an ascending auction, each price in turn rises just above the saving of the
    first row that does not fit, until all the caps hold together.
    """
    purpose = "A cap that retune(X=...) has priced" if evidence.recent else "A cap"
    costs = rule.expected(rows.scores, rows.priced(policy.table, purpose))
    mean_stake = np.ptp(costs, axis=1).mean() or 1
    step = _TOLERANCE * mean_stake
    is_positive = rows.is_positive

    prices = np.zeros(costs.shape[1])
    prices[[action for action, cap in policy.caps if cap == 0]] = _PROHIBITIVE_PRICE
    partial_caps = [(action, cap) for action, cap in policy.caps if 0 < cap < 1]

    for _ in range(_MAX_ROUNDS):
        is_settled = True
        for action, cap in partial_caps:
            best_alternative = np.delete(costs + prices, action, axis=1).min(axis=1)
            savings = best_alternative - costs[:, action]
            queue = count_scores(is_positive, savings, rows.weights)
            queue = count_each_row_once(rows, queue)
            n_admitted = _last_cut_within_cap(policy, evidence, queue, action, cap)
            if n_admitted == len(queue.scores):
                continue  # every row fits under the cap

            best_saving_left_out = queue.scores[n_admitted]
            if best_saving_left_out >= prices[action]:
                rounding = 1e-12 * abs(best_alternative).max()
                prices[action] = best_saving_left_out + max(step, rounding)
                is_settled = False

        if is_settled or len(policy.caps) == 1:
            return _centre_prices(prices - prices.min(), costs, mean_stake).tolist()
        step *= _STEP_GROWTH

    raise ValueError(
        "No prices keep all the caps of max_action_rate on the held-out rows, since "
        "rows with equal scores and costs must share an action. Loosen a cap."
    )


def _last_cut_within_cap(
    policy: Policy, evidence: Evidence, queue: Tally, action: int, cap: float
) -> int:
    """Return how many of the greatest distinct savings fit under an action's cap."""
    limit = Constraints({"max_positive_rate": cap}, policy.constraints.confidence_level)
    if evidence.recent is None:
        worst_case = evidence.with_worst_dependence()
        cuts = worst_case.cuts_for_limits(queue, policy.prevalence, limit)
    else:
        cuts = queue.cuts()  # recent rows are as in use, and scored by this model

    allowed = limit.allowed(cuts, {"max_positive_rate": name_of_cap(policy, action)})
    return int(np.flatnonzero(allowed)[-1])


def _centre_prices(lowest_prices: Array, costs: Array, mean_stake: float) -> Array:
    """Move each price midway between the last row let in and the first kept out.

    No row changes its action, and rounding can no longer move a block of ties.
    """
    n_actions = len(lowest_prices)
    chosen = np.argmin(costs + lowest_prices, axis=1)
    # leads[a, b] is the least by which a is cheaper than b, among the rows that get a.
    leads = np.empty((n_actions, n_actions))
    for action in range(n_actions):
        row_costs = costs[chosen == action]
        leads[action] = (row_costs - row_costs[:, [action]]).min(axis=0, initial=np.inf)
    np.fill_diagonal(leads, np.inf)

    prices = lowest_prices.copy()
    movable = np.flatnonzero((prices > 0) & (prices < _PROHIBITIVE_PRICE))
    # One price's room depends on the others, so each has several turns.
    for action in np.tile(movable, len(movable) ** 2):
        low = np.max(prices - leads[:, action], initial=0)
        high = np.min(prices + leads[action])
        prices[action] = (low + high) / 2 if high < np.inf else low + mean_stake / 2
    return prices
