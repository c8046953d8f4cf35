"""A look or a miss on the earth. The journal keeps them, so that plots can be moved and counted again."""

import base64
import json
from dataclasses import dataclass, field

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from earcount.arrays import Floats
from earcount.ground_map import Look


@dataclass(frozen=True, slots=True)
class Observation:
    """In metres east and north."""

    footprint: BaseGeometry
    fault: str | None = None  # why this ground was passed over without being counted
    border_m: float = 0
    ears_m: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    scales: dict[str, float] = field(default_factory=dict)
    accuracy_m: float = 0

    def look(self) -> Look:
        return Look(self.footprint, self.border_m, self.ears_m)

    def to_bytes(self) -> bytes:
        ring = shapely.get_coordinates(self.footprint)
        ears = base64.b64encode((self.ears_m - ring[0]).astype("<f4").tobytes()).decode()
        return json.dumps(
            [ring.round(4).tolist(), self.fault, self.border_m, ears, self.scales, self.accuracy_m]
        ).encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Observation":
        ring, fault, border_m, ears, scales, accuracy_m = json.loads(stored)
        ears_m = np.frombuffer(base64.b64decode(ears), "<f4").reshape(-1, 2) + np.array(ring[0])
        return cls(shapely.Polygon(ring), fault, border_m, ears_m, scales, accuracy_m)
