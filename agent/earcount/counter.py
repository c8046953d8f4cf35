"""The pure middle of the agent: steps of motion go in, results come out. It has no clock, thread or socket."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import shapely
from shapely.geometry.base import BaseGeometry

from earcount.annotate import Snapshot
from earcount.camera.frame import Frame
from earcount.detector.detector import Detector
from earcount.ground_map import GroundMap
from earcount.motion import Lost, Step
from earcount.observation import Observation
from earcount.optics import REACH, Picture, Rig
from earcount.placing import Earth, Placed, Placer, Scaling
from earcount.pose import moved, outline, scale_of
from earcount.quality import MAX_M_PER_PX, badly_exposed
from earcount.result import Result
from earcount.stretch import Stretch
from earcount.survey import Sighting, Survey
from earcount.telemetry.timeline import Timeline

if TYPE_CHECKING:
    from earcount.plots.trial import Trial

COARSEST_FIX_M = 0.5  # without plots: worse than this, the image alone makes a better map
LOOKS_REMEMBERED = 8  # with fixes; the image's own map drifts too far to say that another lane was seen
MAX_LOST_FRAMES = 2  # in a row, without a flag
UNKNOWN_REACH_M = 0.4  # of a picture that has no footprint


@dataclass(frozen=True, slots=True)
class Setup:
    picture: Picture | None = None
    rig: Rig = field(default_factory=Rig)
    scaling: Scaling = field(default_factory=Scaling)
    timeline: Timeline | None = None
    trial: "Trial | None" = None
    every_frame: bool = False
    stills: bool = False  # photos, which need not overlap


@dataclass(slots=True)
class News:
    results: list[Result] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)
    snapshots: list[tuple[str | None, Snapshot]] = field(default_factory=list)  # with the plot under each


class Counter:
    def __init__(self, detector: Detector, setup: Setup) -> None:
        self.plot_id: str | None = None  # under the camera
        self.earth = Earth(setup.trial.projection if setup.trial else None)
        self._detector, self._setup = detector, setup
        self._ground = GroundMap()
        self._stretch = Stretch(self._ground)
        self._plots = None
        if setup.trial:
            from earcount.plots.per_plot import PerPlot  # a run without plots starts sooner without its imports

            self._plots = PerPlot(setup.trial, self._ground)
        self._chain: tuple[Survey, Placer] | None = None
        self._chains = self._earlier_runs = self._lost_in_a_row = 0
        self._last_footprint: BaseGeometry | None = None
        self._gap_cause: str | None = None  # why ground since that footprint has no place
        self._news = News()

    @property
    def detector_runs(self) -> int:
        return self._earlier_runs + (self._chain[0].detector_runs if self._chain else 0)

    def add(self, step: Step | Lost) -> None:
        frame, setup = step.frame, self._setup
        if isinstance(step, Lost):
            self._lose(frame)
        elif self._chain and step.motion is not None:
            self._lost_in_a_row = 0
            self._place(self._chain[0].advance(frame, step.motion), frame.time_s)
        else:
            self._end_chain()
            if self._chains and not setup.stills:
                self._stretch.flags.add("motion_lost")
                self._gap_cause = self._gap_cause or "motion_lost"
            self._chains += 1
            survey = Survey(
                self._detector, frame, setup.every_frame or setup.stills, LOOKS_REMEMBERED if setup.timeline else None
            )
            self._chain = survey, Placer(setup.picture, setup.rig, setup.scaling, setup.timeline, self.earth)

    def flag(self, fault: str) -> None:
        """A fault outside the picture, for the stretch and the plots now under way."""
        self._stretch.flags.add(fault)
        if self._plots:
            self._plots.flag_open_plots(fault)

    def miss(self, time_s: float, cause: str) -> None:
        """At this moment the camera gave nothing to count."""
        self._stretch.flags.add(cause)
        self._place((), time_s)
        self._pass_over(time_s, cause, cause)

    def _pass_over(self, time_s: float, cause: str, cause_without_fix: str) -> None:
        timeline = self._setup.timeline
        if timeline and (fix := timeline.fix(time_s)):
            at, last = self.earth.metres(fix), self._last_footprint
            reach_m = last.area**0.5 / 2 if last else UNKNOWN_REACH_M
            self._observe(Observation(shapely.Point(at.real, at.imag).buffer(reach_m, quad_segs=2), cause))
        else:
            self._gap_cause = cause_without_fix

    def finish(self) -> None:
        self._end_chain()
        if not self._chains:
            self._stretch.flags.add("motion_lost")
        if self._plots:
            if self._gap_cause:
                self._plots.flag_open_plots(self._gap_cause)
            self._news.results += self._plots.finish()
        self._news.results += self._stretch_results()

    def take_news(self) -> News:
        news, self._news = self._news, News()
        return news

    def total(self) -> Result:
        return self._stretch.result()

    def plots(self) -> list[Result]:
        return self._plots.results() if self._plots else []

    def unfinished(self) -> list[Result]:
        return (self._plots.unfinished() if self._plots else []) + [
            one for one in self._stretch_results() if one.ears is not None
        ]

    def _stretch_results(self) -> list[Result]:
        """Where every ear has its place on the earth, the plots say it all."""
        return [self.total()] if not self._plots or self._stretch.ears_off_the_earth else []

    def _lose(self, frame: Frame) -> None:
        self._lost_in_a_row += 1
        if self._lost_in_a_row > MAX_LOST_FRAMES:
            self.miss(frame.time_s, "motion_lost")
            if badly_exposed(frame.grey):
                self.miss(frame.time_s, "bad_exposure")

    def _end_chain(self) -> None:
        if self._chain:
            self._place(self._chain[0].finish(), math.inf)
            self._earlier_runs, self._chain = self.detector_runs, None
            self._stretch.end_chain()

    def _place(self, sightings: Iterable[Sighting], now_s: float) -> None:
        if self._chain:
            placer = self._chain[1]
            for sighting in sightings:
                placer.add(sighting)
            for placed in placer.ready(now_s):
                self._count(placed)

    def _count(self, placed: Placed) -> None:
        m_per_px = next(iter(placed.scales.values()), 0)
        fault = "tilted" if placed.tilted else "ears_too_small" if m_per_px > MAX_M_PER_PX else placed.sighting.fault
        on_earth, self.plot_id = False, None
        if (seen := self._on_earth(placed, fault)) is None:
            self._pass_over(
                placed.sighting.time_s, fault or ("no_heading" if placed.scales else "no_scale"), "fix_lost"
            )
        else:
            if self._gap_cause and self._last_footprint:
                self._observe(Observation((self._last_footprint | seen.footprint).convex_hull, self._gap_cause))
            self._last_footprint, self._gap_cause = seen.footprint, None
            on_earth = self._observe(seen)
            if self._plots:
                self._news.results += self._plots.finish(seen.footprint.buffer(seen.accuracy_m))
                self.plot_id = plot.id if on_earth and (plot := self._plots.plot_under(seen.footprint)) else None
        if not (on_earth or fault) and (self._plots or (self._setup.stills and self._chains > 1)):
            self._stretch.flags.add(
                "motion_lost"
                if not self._plots
                else "no_scale"
                if not placed.scales
                else "fix_too_coarse"
                if seen
                else "fix_lost"
            )
        self._stretch.add(placed, fault, on_earth)
        self._news.snapshots.append((self.plot_id, placed.sighting.snapshot))

    def _on_earth(self, placed: Placed, fault: str | None) -> Observation | None:
        sighting, picture = placed.sighting, self._setup.picture
        if placed.level_to_earth is None:
            return None
        if placed.tilted:  # its corners may lie beyond the horizon
            under = shapely.Point(placed.level_to_earth[:2, 2]).buffer(UNKNOWN_REACH_M, quad_segs=2)
            return Observation(under, fault)
        level: BaseGeometry = outline(placed.to_level, sighting.size_wh)
        if picture:
            reach_px = REACH * picture.focal_px
            level = level & shapely.box(-reach_px, -reach_px, reach_px, reach_px)
        to_earth = placed.level_to_earth
        return Observation(
            shapely.transform(level, lambda points: moved(points, to_earth)),
            fault or (None if placed.scales else "no_scale"),
            sighting.border_px * scale_of(to_earth),
            moved(sighting.ears_px, to_earth @ placed.to_level),
            placed.scales,
            placed.accuracy_m,
        )

    def _observe(self, seen: Observation) -> bool:
        self._news.observations.append(seen)
        if self._plots:
            return self._plots.observe(seen)
        if seen.fault or seen.accuracy_m > COARSEST_FIX_M:
            return False
        self._ground.add(seen.look())
        return True
