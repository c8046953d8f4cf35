"""A simulated camera that looks straight down, and the wind under it."""

import math
from dataclasses import dataclass

import numpy as np

from earcount.arrays import Floats

GUST_HZ = 0.9
GUST_WAVELENGTH_M = 1.3


@dataclass(frozen=True, slots=True)
class View:
    """One frame's camera. Ground positions are east and north in metres; at yaw 0 the picture's top is north."""

    east_m: float
    north_m: float
    yaw_rad: float
    height_m: float  # above the mean level of the ears
    focal_px: float
    resolution_wh: tuple[int, int]
    time_s: float = 0.0

    @property
    def axes(self) -> Floats:
        """The picture's right and down directions on the ground, as rows. The matrix is its own inverse."""
        cos, sin = math.cos(self.yaw_rad), math.sin(self.yaw_rad)
        return np.array([[cos, -sin], [-sin, -cos]])

    @property
    def corners_px(self) -> Floats:
        return np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float) * self.resolution_wh

    def to_pixels(self, ground_m: Floats, rise_m: Floats | float = 0.0) -> Floats:
        px_per_m = np.asarray(self.focal_px / (self.height_m - rise_m))[..., None]
        offset_m = (ground_m - (self.east_m, self.north_m)) @ self.axes
        return np.asarray(offset_m * px_per_m + np.divide(self.resolution_wh, 2))

    def to_ground(self, pixels: Floats, rise_m: Floats | float = 0.0) -> Floats:
        m_per_px = np.asarray((self.height_m - rise_m) / self.focal_px)[..., None]
        offset_m = (pixels - np.divide(self.resolution_wh, 2)) * m_per_px
        return np.asarray(offset_m @ self.axes + (self.east_m, self.north_m))


def sway(ground_m: Floats, time_s: float, amplitude_m: float, lag_rad: Floats | float = 0.0) -> Floats:
    """How far the wind has pushed each point: gusts run through the crop as a wave."""
    downwind = np.array([0.8, 0.6])
    phase = 2 * math.pi * (GUST_HZ * time_s - ground_m @ downwind / GUST_WAVELENGTH_M) + lag_rad
    return np.asarray(amplitude_m * np.sin(phase)[..., None] * downwind)
