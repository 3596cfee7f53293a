"""A rule's optimism, from choosing it again without each fold.

Optimism is the gap between apparent and true performance (Efron, 1983). It is estimated
here by cross-validation, and not by Efron's bootstrap.

See "Without a test set" in docs/methods.md. A *repeat* is a run of folds that test no
row twice. A *block* is the part of a repeat that is left out: as a rule, one fold.
"""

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
_MAX_BLOCKS = 10
# The blocks of a repeat that has a single fold, where there are several repeats.
_BLOCKS_PER_REPEATED_SPLIT = 5
# One partition of few rows gives a noisy optimism, so they are dealt into blocks again,
# up to this many rows in all.
_ROWS_DEALT = 10_000
_MAX_PARTITIONS = 6
# The exact optimum is the noisiest rule, and the quickest to choose.
_MAX_EMPIRICAL_PARTITIONS = 20

_UNTESTED = -1


def assign_blocks(held_out: HeldOut) -> tuple[Array, Array]:
    """Return each row's repeat, and its block within that."""
    n_rows = len(held_out.rows)
    starts = _repeat_starts(held_out)
    repeats = np.zeros(n_rows, dtype=np.intp)
    blocks = np.zeros(n_rows, dtype=np.intp)
    for repeat, (start, stop) in enumerate(pairwise([*starts, n_rows])):
        rows = slice(start, stop)
        repeats[rows] = repeat
        folds = np.cumsum(first_of_run(held_out.fold[rows])) - 1
        n_folds = folds[-1] + 1
        if n_folds == 1:
            # One fixed model scored these rows, so they can be split at will.
            n_blocks = _MAX_BLOCKS if len(starts) == 1 else _BLOCKS_PER_REPEATED_SPLIT
            blocks[rows] = _stratified_blocks(held_out.take(rows), n_blocks, seed=0)
        elif held_out.is_ordered:
            blocks[rows] = folds * min(n_folds, _MAX_BLOCKS) // n_folds
        else:
            blocks[rows] = folds % _MAX_BLOCKS
    return repeats, blocks


def _repeat_starts(held_out: HeldOut) -> list[int]:
    """Return where each repeat begins: at a fold that tests some row again."""
    fold_starts = np.flatnonzero(first_of_run(held_out.fold))
    is_seen = np.zeros(held_out.rows.max() + 1, dtype=bool)
    starts = [0]
    for start, fold in zip(fold_starts, held_out.folds(), strict=True):
        if is_seen[fold.rows].any():
            starts.append(int(start))
            is_seen[:] = False
        is_seen[fold.rows] = True
    return starts


def _stratified_blocks(held_out: HeldOut, n_blocks: int, seed: int) -> Array:
    """Deal the rows, or whole groups, into blocks: at random, but class by class."""
    ids = held_out.rows if held_out.groups is None else held_out.groups
    _, first, unit_of_row = np.unique(ids, return_index=True, return_inverse=True)
    tie_breaks = np.random.default_rng(seed).random(len(first))
    order = np.lexsort((tie_breaks, held_out.codes[first]))
    return np.argsort(order)[unit_of_row] % n_blocks


def _partitions(policy: Policy, held_out: HeldOut) -> Iterator[tuple[Array, Array]]:
    """Yield the rows' repeats and blocks: those of the folds, and then random ones."""
    repeats, blocks = assign_blocks(held_out)
    yield repeats, blocks

    has_cut = policy.has_threshold or policy.caps or policy.constraints.limits
    if _uses_earlier_folds_only(held_out) or not has_cut or policy.positive is None:
        return
    n_blocks = blocks.max() + 1
    if held_out.groups is not None and len(np.unique(held_out.groups)) <= n_blocks:
        return  # each group is a block already

    is_empirical = policy.method == "empirical"
    max_partitions = _MAX_EMPIRICAL_PARTITIONS if is_empirical else _MAX_PARTITIONS
    n_repeats = repeats.max() + 1
    n_partitions = min(_ROWS_DEALT // len(held_out.rows), max_partitions // n_repeats)
    for seed in range(1, n_partitions):
        yield repeats, _stratified_blocks(held_out, n_blocks, seed)


def _uses_earlier_folds_only(held_out: HeldOut) -> bool:
    return held_out.is_ordered and held_out.fold[-1] > 0


def optimism_correction(
    policy: Policy, evidence: Evidence, held_out: HeldOut, final_actions: Array
) -> tuple[Array, Array, Array]:
    """Return rows, actions and signed shares that correct a table for optimism.

    Each row is compared with itself: its action by the rule that was chosen without it
    is added, and the mean of its actions by the rules that it helped to choose is
    subtracted. `final_actions` are those of the rule that all the rows chose.
    """
    corrections = []
    failure = ValueError()
    for repeats, blocks in _partitions(policy, held_out):
        try:
            decisions = _cross_validate(policy, evidence, held_out, repeats, blocks)
        except ValueError as error:
            failure = error
        else:
            corrections.append(_correction(final_actions, *decisions))
    if not corrections:
        raise failure

    rows, actions, shares = map(np.concatenate, zip(*corrections, strict=True))
    return rows, actions, shares / len(corrections)


def _cross_validate(
    policy: Policy, evidence: Evidence, held_out: HeldOut, repeats: Array, blocks: Array
) -> tuple[Array, Array, Array]:
    """Choose the rule without each block, and apply it to the block's whole repeat.

    Return each row's action as a test row. Then return the training rows of all those
    rules, end to end, and the actions that they got.
    """
    table = held_out.priced(policy.table, "A report")
    test_actions = np.full(len(held_out.rows), _UNTESTED)
    train_rows = []
    train_actions = []
    failure = "There is one independent unit."

    for rows in rows_by_group(repeats):
        repeat = held_out.take(rows)
        for block in np.unique(blocks[rows]):
            is_test = blocks[rows] == block
            is_train = ~is_test
            if _uses_earlier_folds_only(held_out):
                is_train = blocks[rows] < block
            if not is_train.any():
                continue

            train = repeat.take(is_train)
            try:
                rule, _ = choose_rule(policy, evidence.calibrated_on(train), train)
            except ValueError as error:
                failure = str(error)
                continue

            actions = rule.decide(repeat.scores, table.take(rows))
            test_actions[rows[is_test]] = actions[is_test]
            train_rows.append(rows[is_train])
            train_actions.append(actions[is_train])

    if not train_rows:
        raise ValueError(
            "A report chooses the rule again without each fold, which leaves too few "
            "rows or groups. Use more folds, or report on a test set. To report on a "
            "threshold as if it were fixed, without the optimism correction, call "
            f"model.retune(threshold=model.threshold_).report(). {failure}"
        )
    return test_actions, np.concatenate(train_rows), np.concatenate(train_actions)


def _correction(
    final_actions: Array, test_actions: Array, train_rows: Array, train_actions: Array
) -> tuple[Array, Array, Array]:
    """Move a share of each row from each of its training actions to its test action."""
    # The last of ordered folds helped to choose no rule but the final one.
    n_uses = np.bincount(train_rows, minlength=len(final_actions))
    unused = np.flatnonzero(n_uses == 0)
    rows = np.r_[train_rows, unused]
    sources = np.r_[train_actions, final_actions[unused]]
    targets = test_actions[rows]

    # The rows that were tested stand for any that were not, such as the first fold's.
    tested_share = np.mean(test_actions != _UNTESTED)
    shares = 1 / np.bincount(rows)[rows] / tested_share

    moves = (targets != _UNTESTED) & (targets != sources)
    # An action that the final rule never takes has no estimates to correct.
    moves &= np.isin(targets, final_actions) & np.isin(sources, final_actions)
    return (
        np.r_[rows[moves], rows[moves]],
        np.r_[targets[moves], sources[moves]],
        np.r_[shares[moves], -shares[moves]],
    )
