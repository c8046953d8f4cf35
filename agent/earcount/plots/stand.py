"""Bare bands in a plot: a gap in the stand, or an alley that shows the boundary to be misplaced."""

from dataclasses import dataclass

import numpy as np
import shapely
from shapely.affinity import translate
from shapely.geometry.base import BaseGeometry

from earcount.arrays import Floats, Mask
from earcount.ground_map import GroundMap
from earcount.plots.trial import Plot

BIN_M = 0.05
BAND_BINS = (7, 6)  # across the plot and along it; the second is wider than the space between rows
BARE_SHARE = 0.12  # of the plot's own density
MIN_EXPECTED_EARS = 20  # so that chance leaves no band bare
MIN_SEEN_M2 = 0.05
BEYOND_M = 0.3
MAX_BINS = 2000


@dataclass(frozen=True, slots=True)
class _Bands:
    bare: Mask
    at_edge: bool


def _bands(ears: Floats, seen: BaseGeometry, plot: Plot, axis: int) -> _Bands:
    to_plot = plot.axes[[axis, 1 - axis]].T
    turned = shapely.transform(seen, lambda points: points @ to_plot)
    start, low, stop, high = turned.bounds
    bins = min(int((stop - start) / BIN_M), MAX_BINS)
    if bins < BAND_BINS[axis]:
        return _Bands(np.zeros(0, bool), False)
    edges, window = np.linspace(start, stop, bins + 1), np.ones(BAND_BINS[axis])
    strips = shapely.box(edges[:-1], [low], edges[1:], [high])
    area = shapely.area(shapely.intersection(strips, shapely.make_valid(turned)))
    expected = np.convolve(area, window, "valid") * len(ears) / seen.area
    found = np.convolve(np.histogram(ears @ to_plot[:, 0], edges)[0], window, "valid")
    bare = (expected >= MIN_EXPECTED_EARS) & (found < BARE_SHARE * expected)
    return _Bands(bare, bool(bare[0] or bare[-1]))


def _crop_beyond(ground: GroundMap, plot: Plot, axis: int, density: float) -> bool:
    """Whether ears stand just outside the boundary, where the alley should be."""
    for sign in (1, -1):
        step = plot.axes[axis] * sign * BEYOND_M
        ears, seen = ground.within(translate(plot.boundary, *step) - plot.boundary)
        if seen.area > MIN_SEEN_M2 and len(ears) / seen.area > density / 2:
            return True
    return False


def stand_flags(ground: GroundMap, plot: Plot, ears: Floats, seen: BaseGeometry) -> set[str]:
    flags = set()
    for axis in (0, 1):
        bands = _bands(ears, seen, plot, axis)
        if bands.bare.any():
            misplaced = bands.at_edge or _crop_beyond(ground, plot, axis, len(ears) / seen.area)
            flags.add("boundaries_misplaced" if misplaced else "gap_in_stand")
    return flags
