"""The agent: the one place where the camera, the sensors, the counter, the journal and MQTT are wired together."""

import logging
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from threading import Event
from typing import Any

from earcount.ahead import ahead
from earcount.camera.frame import Frame
from earcount.camera.live import LiveCamera
from earcount.camera.photo_folder import PhotoFolder
from earcount.cli import inputs
from earcount.cli.options import split_numbers
from earcount.counter import Counter, Setup
from earcount.detector.detector import load_detector
from earcount.detector.model_file import read_model
from earcount.equipment import on_sensor_time, open_camera, open_sensors
from earcount.errors import InputError
from earcount.health import notify_systemd
from earcount.journal import DamagedJournal, Journal, set_aside
from earcount.media import Media
from earcount.motion import follow
from earcount.optics import Lens, Rig, straightener
from earcount.placing import Scaling
from earcount.recording import Recording
from earcount.records import Recorder, Run
from earcount.reporting import Reporter
from earcount.result import Result
from earcount.settings import Settings
from earcount.telemetry.timeline import Timeline
from earcount.watch import Watch

log = logging.getLogger(__name__)

IDLE_S = 0.2
BYTES_AHEAD = 32_000_000  # of frames waiting for the counter
MAX_FRAMES_AHEAD = 8


@dataclass(frozen=True, slots=True)
class Summary:
    frames: int
    fps: float
    detector_runs: int
    total: Result
    plots: list[Result]
    complete: bool  # all input was read, and all results are in the journal

    def as_json(self) -> dict[str, Any]:
        total = {key: value for key, value in asdict(self.total).items() if key not in ("plot_id", "share_seen")}
        return {
            "frames": self.frames,
            "fps": round(self.fps, 1),
            "detector_runs": self.detector_runs,
            **total,
            "plots": [asdict(plot) for plot in self.plots],
        }


def _open_journal(folder: Path, faults: set[str]) -> Journal:
    try:
        return Journal(folder)
    except DamagedJournal as error:
        log.error("%s It is kept in %s, and a new one is begun.", error, set_aside(folder))
        faults.add("journal_set_aside")
        return Journal(folder)


def _straightened(frames: Iterable[Frame], lens: Lens | None) -> Iterator[Frame]:
    for frame in frames:
        yield replace(frame, bgr=straightener(lens, *frame.bgr.shape[:2])(frame.bgr)) if lens else frame


def run_agent(
    settings: Settings, stop: Event, show: Callable[[dict[str, Any]], None], conclude: Callable[[Summary], None]
) -> Summary:
    """Count until the source ends or `stop` is set. `conclude` gets the summary before the backlog is sent."""
    broker, lens, trial = (
        inputs.broker_of(settings),
        inputs.lens(settings.hfov, settings.camera),
        inputs.trial_of(settings),
    )
    detector = load_detector(settings.model).with_min_score(settings.min_score)
    run = Run(
        uuid.uuid4().hex,
        inputs.device_name(settings.device_id),
        settings.trial or (settings.plots.stem if settings.plots else None),
        settings.visit,
        read_model(settings.model).sha256,
    )
    with ExitStack() as stack:
        standing_faults: set[str] = set()
        journal = stack.enter_context(closing(_open_journal(inputs.state_folder(settings.state_dir), standing_faults)))
        if journal.live_runs():
            log.warning("Another agent is using %s. They share its journal.", journal.folder)
            standing_faults.add("state_shared")
        stack.enter_context(journal.running(run.id))
        link = None
        if broker:
            from earcount.mqtt.link import Link  # paho is slow to import

            link = stack.enter_context(closing(Link(broker, journal, run.device)))
        sensors = stack.enter_context(open_sensors(settings))
        opening_s = time.monotonic()
        source = open_camera(settings, stop)
        stack.callback(source.close)
        began_s = time.monotonic() if isinstance(source, LiveCamera) else opening_s
        if isinstance(source, PhotoFolder):
            lens = lens or (Lens.from_hfov(source.hfov_deg) if source.hfov_deg else None)
            sensors.timeline = Timeline() if source.readings else None
            (sensors.timeline or Timeline()).add(source.readings)
        if trial and not sensors.timeline:
            raise InputError(
                "--plots needs the camera's position. Give --telemetry, or keep the .SRT beside the video."
            )

        media, frames, recording = (
            Media(journal.folder, run.id, settings.quota_mb * 10**6),
            on_sensor_time(source, sensors),
            None,
        )
        if settings.record and isinstance(source, LiveCamera):
            recording = stack.enter_context(closing(Recording(media, sensors.timeline)))
            frames = recording.tapped(frames)
        if (first := next(frames, None)) is None:
            raise InputError(f"{settings.source}: no frame was read.")
        setup = Setup(
            straightener(lens, *first.bgr.shape[:2]).picture if lens else None,
            Rig(
                settings.readout_ms and settings.readout_ms / 1000,
                split_numbers(settings.mount),
                split_numbers(settings.antenna),
                settings.gimbal,
            ),
            Scaling(settings.height, settings.canopy_height, settings.fix_accuracy),
            sensors.timeline,
            trial,
            settings.every_frame,
            isinstance(source, PhotoFolder),
        )
        counter = Counter(detector, setup)
        about = {"plots": trial.outlines() if trial else {}}
        recorder = Recorder(journal, run, about)
        watch = Watch(source, sensors, recorder, recording, standing_faults)
        reporter = Reporter(counter, recorder, media, link, watch, show)
        steps = follow(_straightened(chain([first], frames), lens), setup.stills)
        notify_systemd("READY=1")
        for step in stack.enter_context(
            closing(ahead(steps, min(BYTES_AHEAD // first.bgr.nbytes + 1, MAX_FRAMES_AHEAD), IDLE_S))
        ):
            if step:
                watch.saw(step.frame)
                counter.add(step)
            reporter.tick()
        notify_systemd("STOPPING=1")
        reporter.finish()
        complete = not recorder.failure and (isinstance(source, LiveCamera) or not source.fault)
        summary = Summary(
            source.frames_read,
            source.frames_read / (time.monotonic() - began_s),
            counter.detector_runs,
            counter.total(),
            counter.plots(),
            complete,
        )
        conclude(summary)
    return summary
