"""Where each action is taken, for a rule without a single threshold."""

from ._canvas import Axes, wrapped
from ._display import Display
from ._regions import Regions


class ActionDisplay(Display):
    """The region of each action, with the held-out rows by true class.

    The classifier's ``plot`` draws it where there is no single threshold. Where two
    numbers do not settle a row's action, each row's mark shows its own instead. Of
    more than 2,000 rows in a class it draws a sample, and its title says so.

    Attributes
    ----------
    ax_, figure_
        Where it was drawn.
    """

    def __init__(self, regions: Regions) -> None:
        self._regions = regions

    def _draw(self, ax: Axes) -> None:
        title = f"Held-out rows{self._regions.sample}"
        ax.set_title(wrapped(title), loc="left", fontsize="medium")
        self._regions.draw(ax)
