"""A rule's optimism, from choosing it again without each fold."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from skroc._cv.held_out import HeldOut
from skroc._roc.tally import first_of_run
from skroc._rules.choose import choose_rule
from skroc._rules.evidence import Evidence
from skroc._rules.policy import Policy
from skroc._validation.arrays import Array
from skroc._validation.labels import rows_by_group

# More folds than this are merged, since each costs a rule, and adds next to nothing.
_MOST_BLOCKS = 10
# One split of few rows gives a noisy optimism, so they are dealt again, up to this many
# in all. The exact optimum is the noisiest rule, and the quickest to choose.
_ROWS_DEALT = 10_000
_MOST_DEALS, _MOST_EMPIRICAL_DEALS = 6, 20


def blocks_of(held: HeldOut) -> tuple[Array, Array]:
    """Return each row's repeat, and its block within that.

    A repeat is a run of folds that test no row twice. One of a single fold was scored
    by one fixed model, so its rows can be dealt into blocks at will.
    """
    starts, is_seen = [0], np.zeros(held.rows.max() + 1, dtype=bool)
    for start, fold in zip(
        np.flatnonzero(first_of_run(held.fold)), held.folds(), strict=True
    ):
        if is_seen[fold.rows].any():
            starts.append(int(start))
            is_seen[:] = False
        is_seen[fold.rows] = True
    repeats, blocks = np.zeros((2, len(held.rows)), dtype=np.intp)
    for repeat, ends in enumerate(pairwise([*starts, len(held.rows)])):
        own = held.take(rows := slice(*ends))
        folds = np.cumsum(first_of_run(own.fold)) - 1
        repeats[rows], n_folds = repeat, folds[-1] + 1
        if n_folds == 1:
            blocks[rows] = _dealt(own) % (_MOST_BLOCKS if len(starts) == 1 else 5)
        elif held.is_ordered:
            blocks[rows] = folds * min(n_folds, _MOST_BLOCKS) // n_folds
        else:
            blocks[rows] = folds % _MOST_BLOCKS
    return repeats, blocks


def _dealt(held: HeldOut, seed: int = 0) -> Array:
    """Number the units at random but class by class, as for stratified folds."""
    _, first, units = np.unique(
        held.rows if held.groups is None else held.groups,
        return_index=True,
        return_inverse=True,
    )
    order = np.lexsort(
        (np.random.default_rng(seed).random(len(first)), held.codes[first])
    )
    return np.argsort(order)[units]


def _deals(policy: Policy, held: HeldOut) -> Iterator[tuple[Array, Array]]:
    """Yield the rows' own repeats and blocks, and then other deals of them."""
    repeats, blocks = blocks_of(held)
    yield repeats, blocks
    has_cut = policy.has_threshold or policy.caps or policy.constraints.limits
    if _looks_back(held) or not has_cut or policy.positive is None:
        return
    n_blocks = blocks.max() + 1
    if held.groups is not None and len(np.unique(held.groups)) <= n_blocks:
        return
    most = _MOST_EMPIRICAL_DEALS if policy.method == "empirical" else _MOST_DEALS
    n_deals = min(_ROWS_DEALT // len(held.rows), most // (repeats.max() + 1))
    for seed in range(1, n_deals):
        yield repeats, _dealt(held, seed) % n_blocks


def _looks_back(held: HeldOut) -> bool:
    """Tell whether a fold's rule may rest on earlier folds only."""
    return held.is_ordered and held.fold[-1] > 0


def optimism_of(
    policy: Policy, evidence: Evidence, held: HeldOut, final: Array
) -> tuple[Array, Array, Array]:
    """Return rows, actions and signed shares that take a rule's optimism off a table.

    Each row is set against itself: its action by the rule that was chosen without it,
    less its actions by the rules that it helped to choose. `final` holds the actions
    of the rule that all the rows chose.
    """
    found, failure = [], ValueError()
    for repeats, blocks in _deals(policy, held):
        try:
            found.append(_of_one_deal(policy, evidence, held, final, repeats, blocks))
        except ValueError as error:
            failure = error
    if not found:
        raise failure
    rows, actions, shares = map(np.concatenate, zip(*found, strict=True))
    return rows, actions, shares / len(found)


def _of_one_deal(
    policy: Policy,
    evidence: Evidence,
    held: HeldOut,
    final: Array,
    repeats: Array,
    blocks: Array,
) -> tuple[Array, Array, Array]:
    table = held.priced(policy.table, "A report")
    tested = np.full(len(final), -1)
    helped: list[tuple[Array, Array]] = []
    failure = "There is one independent unit."
    for rows in rows_by_group(repeats):
        own = held.take(rows)
        for block in np.unique(blocks[rows]):
            others = (
                blocks[rows] < block if _looks_back(held) else blocks[rows] != block
            )
            if not others.any():
                continue
            try:
                known = own.take(others)
                rule, _ = choose_rule(policy, evidence.of(known), known)
            except ValueError as error:
                failure = str(error)
                continue
            actions, is_own = (
                rule.decide(own.scores, table.take(rows)),
                blocks[rows] == block,
            )
            tested[rows[is_own]] = actions[is_own]
            helped.append((rows[others], actions[others]))
    if not helped:
        raise ValueError(
            "A report chooses the rule again without each fold, which leaves too few "
            f"rows. Use more folds, or report on a test set. {failure}"
        )
    rows, actions = map(np.concatenate, zip(*helped, strict=True))
    # The last of ordered folds helped to choose no rule but the final one.
    (last,) = np.nonzero(np.bincount(rows, minlength=len(final)) == 0)
    rows, actions = np.r_[rows, last], np.r_[actions, final[last]]
    # The rows that were tested stand for any that were not, such as the first fold's.
    shares = 1 / np.bincount(rows)[rows] / np.mean(tested >= 0)
    moves = (tested[rows] >= 0) & (tested[rows] != actions)
    # An action that the final rule never takes has no figures to correct.
    moves &= np.isin(tested[rows], final) & np.isin(actions, final)
    rows, actions, shares = rows[moves], actions[moves], shares[moves]
    return np.r_[rows, rows], np.r_[tested[rows], actions], np.r_[shares, -shares]
