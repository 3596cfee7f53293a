"""Writing thresholds beside their points, where they cover nothing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._inputs._arrays import Array
from ._canvas import INK, Axes, short

# A rising curve never enters the quadrants below right and above left of its points.
_PLACES = (
    {"xytext": (7, -5), "ha": "left", "va": "top"},
    {"xytext": (-7, 5), "ha": "right", "va": "bottom"},
)


def threshold_texts(thresholds: Sequence[Any]) -> list[str]:
    """Use the fewest digits that tell the thresholds apart."""
    for digits in range(2 if len(thresholds) > 1 else 3, 18):
        texts = [short(value, digits).replace("inf", "∞") for value in thresholds]
        if len(set(texts)) == len(texts):
            break
    return texts


def label_points(ax: Axes, points: Array, texts: Sequence[str]) -> Array:
    """Label the points in order, leaving out those for which there is no room.

    Return the points that got a label.
    """
    # This settles the layout, so that sizes are final. A SubFigure cannot do it.
    ax.figure.canvas.figure.draw_without_rendering()
    frame = ax.get_window_extent()
    taken = [artist.get_window_extent() for artist in (ax.get_legend(), *ax.texts)]
    lines = [line.get_path().transformed(line.get_transform()) for line in ax.lines]
    labelled = []
    for point, text in zip(points, texts, strict=True):
        candidates = []
        for place in _PLACES:
            label = ax.annotate(
                text, point, textcoords="offset points", fontsize=8, color=INK, **place
            )
            box = label.get_window_extent()
            label.remove()
            is_inside = frame.contains(*box.min) and frame.contains(*box.max)
            if is_inside and not box.padded(2).count_overlaps(taken):
                crossed = sum(line.intersects_bbox(box, filled=False) for line in lines)
                candidates.append((crossed, label, box))
        if candidates:
            _, label, box = candidates[np.argmin([c[0] for c in candidates])]
            # A patch of white keeps the digits clear where a guide line must cross.
            label.set_bbox({"facecolor": "white", "linewidth": 0, "pad": 0.6})
            ax.add_artist(label).set_in_layout(False)
            taken.append(box)
            labelled.append(point)
    return np.reshape(labelled, (-1, 2))
