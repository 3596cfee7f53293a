"""What older releases stored, in today's shapes. Nothing else imports this."""

from .._inputs._storing import MIGRATIONS
from ._format_1 import aggregator_from_1, classifier_from_1
from ._format_2 import report_from_2
from ._format_3 import (
    aggregator_from_3,
    classifier_from_3,
    curve_from_3,
    point_from_3,
    report_from_3,
    scorer_from_3,
)

MIGRATIONS["aggregator", 1] = aggregator_from_1
MIGRATIONS["classifier", 1] = classifier_from_1
MIGRATIONS["report", 2] = report_from_2
MIGRATIONS["aggregator", 3] = aggregator_from_3
MIGRATIONS["classifier", 3] = classifier_from_3
MIGRATIONS["curve", 3] = curve_from_3
MIGRATIONS["point", 3] = point_from_3
MIGRATIONS["report", 3] = report_from_3
MIGRATIONS["scorer", 3] = scorer_from_3
