"""Real cameras' figures, from the specifications of Raspberry Pi's modules."""

import math
from dataclasses import dataclass, replace

from earcount_sim.flight import Flight


@dataclass(frozen=True, slots=True)
class Camera:
    resolution_wh: tuple[int, int]
    hfov_deg: float
    readout_s: float  # of a rolling shutter, taken to be the frame time at the mode's highest rate

    def filming(self, flight: Flight, height_m: float | None) -> Flight:
        """Without a height, from the one that keeps the flight's size of pixel."""
        flight = replace(
            flight,
            resolution_wh=self.resolution_wh,
            hfov_deg=self.hfov_deg,
            readout_s=flight.readout_s or self.readout_s,
        )
        return replace(flight, mm_per_px=1000 * height_m / flight.focal_px) if height_m else flight


def _hfov_deg(sensor_width: float, focal_length: float) -> float:
    return round(math.degrees(2 * math.atan(sensor_width / 2 / focal_length)), 2)


CAMERAS = {
    "standard": Camera((1920, 1080), 30, 0),
    "imx219": Camera((1640, 1232), 62.2, 1 / 41),
    "imx477-16mm": Camera((2028, 1080), _hfov_deg(6.287, 16), 1 / 50),
    "imx477-50mm": Camera((2028, 1080), _hfov_deg(6.287, 50), 1 / 50),
    "imx296-25mm": Camera((1456, 1088), _hfov_deg(1456 * 0.00345, 25), 0),
}
