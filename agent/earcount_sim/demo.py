"""The demo: a simulated trial, counted by the real agent, and watched over MQTT."""

import logging
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from threading import Event
from typing import Any

from earcount.agent import Summary, run_agent
from earcount.mqtt.embedded import embedded_broker
from earcount.settings import Settings
from earcount_sim.flight import Flight
from earcount_sim.layout import Layout
from earcount_sim.listener import Listener
from earcount_sim.scenario import Scenario

log = logging.getLogger("earcount")


def demo_scenario(plots: int, seed: int) -> Scenario:
    layout = Layout(plots, length_m=2, crop_heights_m=(0.85, 0.7, 1.0))
    return Scenario(
        Flight(layout.flight_m), None, (450, 750, 320, 600), relief_m=0.1, sway_m=0.02, layout=layout, seed=seed
    )


def fly(video: Path, hfov_deg: float, stop: Event, show: Callable[[dict[str, Any]], None]) -> tuple[Summary, list[Any]]:
    """The summary, and the results as they came over MQTT."""
    with embedded_broker() as broker, closing(Listener(broker, "demo", show)) as listener:
        log.info("Counting, and listening to earcount/demo/# at mqtt://%s", broker)
        settings = Settings(
            str(video),
            hfov=hfov_deg,
            telemetry=[str(video.with_suffix(".tlog"))],
            plots=video.with_suffix(".geojson"),
            trial="simulated",
            mqtt=f"mqtt://{broker}",
            device_id="demo",
            state_dir=video.parent,
        )
        summary = run_agent(settings, stop, show=lambda _: None, conclude=lambda _: None)
        listener.wait_until_offline()
    return summary, listener.heard["result"]
