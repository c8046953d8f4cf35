"""When the detector has to run: as late as it can, so that each look covers the most new ground."""

import shapely
from shapely.geometry.base import BaseGeometry

from earcount.ground_map import Look

# As shares of a picture. What slips out at the sides between two looks adds neither ears nor area.
MAX_SLIPPED = 0.01
MIN_WORTH_A_LOOK = 0.004
MAX_WAITING = 0.15
MAX_WAIT_S = 1.0  # new ground in view is counted within this time, even if the camera stops


class Lookout:
    """What is left to count around one place. It holds until the map or the pose is changed."""

    def __init__(self, looks: list[Look], picture_area: float, time_s: float) -> None:
        self._settled = shapely.union_all([look.footprint.buffer(-look.border) for look in looks])
        self._picture_area = picture_area
        self._since_s = time_s
        self._slipped = 0.0

    def _unsettled(self, region: BaseGeometry) -> float:
        return (region - self._settled).area / self._picture_area

    def due(self, interior: shapely.Polygon, next_interior: shapely.Polygon, time_s: float) -> bool:
        """Whether a frame must be looked at, now that the next one is known."""
        self._slipped += self._unsettled(interior - next_interior)
        overdue = time_s - self._since_s > MAX_WAIT_S and self._unsettled(interior) > MAX_WAITING
        return self._slipped > MAX_SLIPPED or overdue

    def due_at_last(self, interior: shapely.Polygon) -> bool:
        return self._unsettled(interior) > MIN_WORTH_A_LOOK
