"""The map on which each ear is counted once.

Every spot of ground belongs to one look: the one that saw it farthest from the picture's edge, or the first to see it
clear of the edge. Only that look's ears count there. Map units are the pixels of the first look.
"""

from dataclasses import dataclass

import numpy as np
import shapely

from earcount.arrays import Floats
from earcount.pose import moved, outline, scale_of


@dataclass(slots=True)
class Look:
    """One run of the detector."""

    pose: Floats  # from its pixels to the map
    size_wh: Floats
    border_px: float  # nearer than this to the edge, an ear may be cut
    ears: Floats  # centres on the map

    @property
    def footprint(self) -> shapely.Polygon:
        return outline(self.pose, self.size_wh)

    @property
    def interior(self) -> shapely.Polygon:
        return outline(self.pose, self.size_wh, self.border_px)

    def claim(self, points: Floats) -> Floats:
        """1 in the interior, falling to 0 at the picture's edge, and negative outside."""
        pixels = moved(points, np.linalg.inv(self.pose))
        return np.asarray(np.minimum(np.minimum(pixels, self.size_wh - pixels).min(axis=1) / self.border_px, 1))


class GroundMap:
    def __init__(self) -> None:
        self.ears = 0
        self.area = 0.0
        self._cell_size: float | None = None
        self._cells: dict[tuple[int, int], list[int]] = {}
        self._looks: list[Look] = []

    def _cells_under(self, region: shapely.Geometry) -> list[tuple[int, int]]:
        self._cell_size = self._cell_size or region.area**0.5
        left, top, right, bottom = (int(edge // self._cell_size) for edge in region.bounds)
        return [(x, y) for x in range(left, right + 1) for y in range(top, bottom + 1)]

    def looks_at(self, region: shapely.Geometry) -> list[Look]:
        """Oldest first. The time taken does not grow with the map."""
        near = sorted({index for cell in self._cells_under(region) for index in self._cells.get(cell, ())})
        return [look for index in near if (look := self._looks[index]).footprint.intersects(region)]

    def add(self, new: Look) -> bool:
        """Give the look the ground that it sees best. Says whether there was any."""
        footprint = new.footprint
        earlier = self.looks_at(footprint)
        unseen = footprint - shapely.union_all([look.footprint for look in earlier])
        if unseen.area < (scale_of(new.pose) * new.border_px) ** 2:
            return False
        claim, owned = new.claim(new.ears), np.ones(len(new.ears), bool)
        for look in earlier:
            owned &= claim > look.claim(new.ears)
            kept = look.claim(look.ears) >= new.claim(look.ears)
            look.ears = look.ears[kept]
            self.ears -= int((~kept).sum())
        new.ears = new.ears[owned]
        self.ears += len(new.ears)
        self.area += unseen.area
        for cell in self._cells_under(footprint):
            self._cells.setdefault(cell, []).append(len(self._looks))
        self._looks.append(new)
        return True
