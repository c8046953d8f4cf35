"""Counting along one unbroken chain of frames: pose, where to look, detector, ground map."""

import math
from collections import OrderedDict

import numpy as np
import shapely

from earcount.arrays import Floats
from earcount.boxes import Detections, centred_inside, centres
from earcount.camera.frame import Frame
from earcount.detector.detector import Detector
from earcount.detector.scale import CREDIBLE, USUAL_EAR_PX, detect_at_any_scale
from earcount.ground_map import GroundMap, Look
from earcount.landmarks import Landmarks, correction, landmarks
from earcount.pose import moved, outline, scale_of, shift, travel, zoom
from earcount.where_to_look import Lookout

BORDER_EARS = 1.3
MAX_BORDER_SHARE = 0.12  # of the picture's shorter side
LANDMARKS_KEPT = 200
GAIN_RANGE = (0.85, 1.6)
# A tilted camera or a sloping canopy seems to zoom as it moves. More than this is a change of height.
FALSE_ZOOM, FALSE_ZOOM_PER_WIDTH = 0.03, 0.25


class Survey:
    def __init__(self, detector: Detector, first: Frame, every_frame: bool) -> None:
        self.map = GroundMap()
        self.looks = 0
        self.ear_sizes_px: list[float] = []  # of each look that found ears
        self.scales: list[tuple[float, float]] = []  # of each look: its map units per pixel, and the area it added
        self.latest: tuple[Frame, Detections] = (first, Detections())
        self._detector, self._every_frame = detector, every_frame
        self._frame, self._centre = first, first.size_wh / 2
        self._pose = self._fixed_pose = np.eye(3)  # now, and when it was last corrected
        self._gain, self._gain_readings = 1.0, 0  # how much faster the ears pass than the canopy as a whole
        self._landmarks: OrderedDict[int, Landmarks] = OrderedDict()
        self._last_look: Look | None = None
        self._ear_size: float | None = None  # on the map
        self._look()

    def advance(self, frame: Frame, motion: Floats) -> None:
        interior = self._interior(self._pose)
        if not self._every_frame:
            if self._lookout.due(interior, self._interior(self._carried(motion)), frame.time_s):
                self._look()
            elif self._far_from_fix():
                self._fix_pose()
                self._watch()
        self._frame, self._pose = frame, self._carried(motion)
        if self._every_frame:
            self._look()

    def finish(self) -> None:
        if self._lookout.due_at_last(self._interior(self._pose)):
            self._look()

    def _carried(self, motion: Floats) -> Floats:
        return np.asarray(self._pose @ shift((self._gain - 1) * travel(motion, self._centre)) @ motion)

    def _border_px(self) -> float:
        ear_px = self._ear_size / scale_of(self._pose) if self._ear_size else USUAL_EAR_PX
        return min(BORDER_EARS * ear_px, MAX_BORDER_SHARE * float(self._frame.size_wh.min()))

    def _interior(self, pose: Floats) -> shapely.Polygon:
        return outline(pose, self._frame.size_wh, self._border_px())

    def _watch(self) -> None:
        self._lookout = Lookout(self.map, outline(self._pose, self._frame.size_wh), self._frame.time_s)

    def _since_fix(self) -> tuple[float, float]:
        """The distance in pixels and the zoom since the pose was last corrected."""
        motion = np.linalg.inv(self._fixed_pose) @ self._pose
        return float(np.linalg.norm(travel(motion, self._centre))), scale_of(motion)

    def _far_from_fix(self) -> bool:
        """Until the gain is known, the overlap that a look leaves for landmarks might prove to be none."""
        return bool(self._since_fix()[0] > self._frame.size_wh.min() * (1 if self._gain_readings else 0.4))

    def _fix_pose(self) -> None:
        distance_px, zoomed = self._since_fix()
        if abs(math.log(zoomed)) < FALSE_ZOOM + FALSE_ZOOM_PER_WIDTH * distance_px / self._frame.size_wh[0]:
            self._pose = self._pose @ zoom(1 / zoomed, self._centre)
        footprint = outline(self._pose, self._frame.size_wh)
        looks = [look for look in self.map.looks_at(footprint) if id(look) in self._landmarks]
        if looks:
            look = max(looks, key=lambda look: (look.footprint & footprint).area)
            error = correction(self._landmarks[id(look)], self._frame.grey, self._pose)
            if error is not None:
                if look is self._last_look:
                    self._learn_gain(moved(self._centre, self._pose) - moved(self._centre, look.pose), error)
                self._pose = shift(error) @ self._pose
        self._fixed_pose = self._pose

    def _learn_gain(self, baseline: Floats, error: Floats) -> None:
        if np.linalg.norm(baseline) > 0.3 * self._frame.size_wh.min() * scale_of(self._pose):
            self._gain_readings += 1
            shortfall = error @ baseline / (baseline @ baseline)
            self._gain = float(np.clip(self._gain * (1 + shortfall / min(self._gain_readings, 4)), *GAIN_RANGE))

    def _look(self) -> None:
        if not self._every_frame or self._far_from_fix():
            self._fix_pose()
        frame, scale, min_score = self._frame, scale_of(self._pose), self._detector.card.min_score
        sized = detect_at_any_scale(self._detector, frame.bgr, min_score, self._ear_size and self._ear_size / scale)
        if sized.confidence >= CREDIBLE:
            self.ear_sizes_px.append(sized.ear_px)
            self._ear_size = math.sqrt(sized.ear_px * scale * (self._ear_size or sized.ear_px * scale))
        found = sized.found.above(min_score)
        rows, columns = frame.bgr.shape[:2]
        ears_px = centres(found.xyxy[centred_inside(found.xyxy, (columns, rows))])
        look, area_before = Look(self._pose, frame.size_wh, self._border_px(), moved(ears_px, self._pose)), self.map.area
        if self.map.add(look):
            self.scales.append((scale, self.map.area - area_before))
            self._last_look = look
            self._landmarks[id(look)] = landmarks(frame.grey, self._pose, ears_px, sized.ear_px)
            if len(self._landmarks) > LANDMARKS_KEPT:
                self._landmarks.popitem(last=False)
        self.looks += 1
        self.latest = (frame, found)
        self._watch()
