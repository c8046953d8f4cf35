"""A very long flight through the whole agent, made of one short video played again and again."""

import json
import statistics
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from earcount.mqtt.broker import Broker
from earcount_sim.autopilot import Autopilot
from earcount_sim.canopy import Canopy
from earcount_sim.flight import Flight, write_video
from earcount_sim.layout import Layout
from earcount_sim.listener import Listener
from earcount_sim.soak.process import start_agent
from earcount_sim.view import View

SIZE_WH = (512, 384)
MM_PER_PX, STEP_PX, LOOP_FRAMES = 0.7, 30, 200
MAX_SLOWDOWN, MAX_MB = 1.25, 500


def _write(video: Path, frames: int, seed: int) -> Flight:
    flight = Flight(
        frames / 30, STEP_PX * MM_PER_PX * 30 / 1000, resolution_wh=SIZE_WH, hfov_deg=11, mm_per_px=MM_PER_PX, yaw_deg=0
    )
    strip = View(0, 0, 0, flight.height_m, flight.focal_px, (SIZE_WH[0], STEP_PX * LOOP_FRAMES))
    ground = Canopy(np.array([[-0.3, -2.2], [0.3, 2.2]]), seed, (800,), 0, 0).render(strip)
    rows = (np.arange(SIZE_WH[1]) - STEP_PX * index for index in range(LOOP_FRAMES))
    write_video(video.with_name("loop.mp4"), flight, (ground.take(shown, 0, mode="wrap") for shown in rows))
    video.write_text("ffconcat version 1.0\n" + "file loop.mp4\n" * (frames // LOOP_FRAMES))
    layout = Layout(int(flight.seconds * flight.speed_m_s / 3), length_m=3, width_m=0.6, alley_m=0)
    layout.write_geojson(video.with_suffix(".geojson"))
    Autopilot(seed=seed).write_tlog(video.with_suffix(".tlog"), flight.views(), layout)
    return flight


def _peak_mb(pid: int) -> float:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return 0


def long_flight(folder: Path, broker: Broker, frames: int, seed: int) -> dict[str, Any]:
    device, video = f"soak-{uuid.uuid4().hex[:8]}", folder / "flight.ffconcat"
    flight, peak_mb = _write(video, max(frames, 5 * LOOP_FRAMES), seed), 0.0
    with closing(Listener(broker, device)) as listener, (folder / "summary").open("w+") as output:
        with start_agent(video, flight.hfov_deg, f"mqtt://{broker}", device, output) as agent:
            while agent.poll() is None:
                peak_mb = max(peak_mb, _peak_mb(agent.pid))
                time.sleep(0.1)
        output.seek(0)
        summary = json.load(output)
    rates = [live["fps"] for live in listener.heard["live"] if live["fps"]]
    fifth = len(rates) // 5 + 1
    slowdown = statistics.median(rates[:fifth]) / statistics.median(rates[-fifth:])
    return {
        "passed": slowdown < MAX_SLOWDOWN and 0 < peak_mb < MAX_MB,
        **{key: summary[key] for key in ("frames", "ears", "fps", "flags")},
        "plots": len(summary["plots"]),
        "last_fifth_over_first": round(slowdown, 2),
        "peak_mb": round(peak_mb),
    }
