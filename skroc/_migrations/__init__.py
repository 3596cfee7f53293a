"""What older releases stored, in today's shapes. Nothing else imports this."""

from .._decision._fitted import in_own_units
from .._inputs._storing import MIGRATIONS
from ._format_1 import aggregator_from_1, classifier_from_1
from ._format_2 import report_from_2

MIGRATIONS["aggregator", 1] = aggregator_from_1
MIGRATIONS["classifier", 1] = classifier_from_1
MIGRATIONS["classifier", 2] = in_own_units
MIGRATIONS["report", 2] = report_from_2
