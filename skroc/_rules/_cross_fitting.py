"""Deciding each held-out row by a rule that was chosen without it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._curve._tally import first_of_run
from .._folds._held_out import HeldOut
from .._inputs._arrays import Array
from .._inputs._labels import rows_by_group
from ._choosing import choose_rule
from ._evidence import Evidence
from ._kinds import Kind
from ._policy import Policy

# More folds than this are merged, since each costs a rule, and adds next to nothing.
_MOST_BLOCKS = 10


class CrossFit(NamedTuple):
    """The actions of the held-out rows."""

    is_decided: Array  # False where no rule could be chosen without the row
    actions: Array
    variants: Array  # the final rule's actions on all rows, and then each block's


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


def _dealt(held: HeldOut) -> Array:
    """Number the units at random but class by class, as for stratified folds."""
    _, first, units = np.unique(
        held.rows if held.groups is None else held.groups,
        return_index=True,
        return_inverse=True,
    )
    order = np.lexsort((np.random.default_rng(0).random(len(first)), held.codes[first]))
    return np.argsort(order)[units]


def cross_fit(
    policy: Policy, evidence: Evidence, held: HeldOut, final: Kind
) -> CrossFit:
    """Choose a rule for each block on the others of its repeat, or on earlier ones."""
    table, (repeats, blocks) = held.priced(policy.table, "A report"), blocks_of(held)
    actions = final.decide(held.scores, table).astype(
        np.min_scalar_type(len(table.actions))
    )
    variants = np.repeat(actions[None], blocks.max() + 2, axis=0)
    is_decided = np.zeros(len(actions), dtype=bool)
    is_variant = np.r_[True, np.zeros(blocks.max() + 1, bool)]
    if policy.method == "bayes":  # no row had a part in that rule
        return CrossFit(~is_decided, actions, variants[:2])
    failure = "There is one independent unit."
    for rows in rows_by_group(repeats):
        own = held.take(rows)
        for block in np.unique(blocks[rows]):
            others = blocks[rows] < block if held.is_ordered else blocks[rows] != block
            if not others.any():
                continue
            try:
                known = own.take(others)
                # The fit has warned of groups already.
                rule, _ = choose_rule(
                    policy, evidence.of(known)._replace(has_groups=False), known
                )
            except ValueError as error:
                failure = str(error)
                continue
            variants[block + 1, rows] = rule.decide(own.scores, table.take(rows))
            tested = rows[blocks[rows] == block]
            actions[tested], is_decided[tested], is_variant[block + 1] = (
                variants[block + 1, tested],
                True,
                True,
            )
    if not is_decided.any():
        raise ValueError(
            "A report chooses the rule again without each fold, which leaves too few "
            f"rows. Use more folds, or report on a test set. {failure}"
        )
    return CrossFit(is_decided, actions, variants[is_variant])
