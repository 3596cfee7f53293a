"""Vickers and Elkin's net benefit: true positives less false ones, at a risk's odds."""

from ._measures import Measure


def net_benefit(risk: float) -> Measure:
    """Return that of flagging the risks from `risk` upward."""
    odds = risk / (1 - risk)
    return Measure(
        f"Net benefit at {risk:g}",
        lambda tp, fp, fn, tn: (tp - odds * fp) / (tp + fp + fn + tn),
        (-odds, 1.0),
        needs_every_class=False,
    )


def lead_over_all(risk: float) -> Measure:
    """Return its lead over flagging every row, which the rows not flagged make."""
    odds = risk / (1 - risk)
    return Measure(
        f"  lead over treating all at {risk:g}",
        lambda tp, fp, fn, tn: (odds * tn - fn) / (tp + fp + fn + tn),
        (-1.0, odds),
        needs_every_class=False,
    )
