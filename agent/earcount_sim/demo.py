"""The demo: a simulated trial, counted by the real agent, and watched over MQTT."""

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from earcount.agent import Summary, run_agent
from earcount.errors import InputError
from earcount.mqtt.broker import Broker
from earcount.mqtt.embedded import embedded_broker
from earcount.settings import Settings
from earcount_sim.flight import Flight
from earcount_sim.layout import Layout
from earcount_sim.scenario import Scenario

log = logging.getLogger("earcount")

TIMEOUT_S = 10


def demo_scenario(plots: int, seed: int) -> Scenario:
    layout = Layout(plots, length_m=2, crop_heights_m=(0.85, 0.7, 1.0))
    return Scenario(Flight(layout.flight_m), None, (450, 750, 320, 600), relief_m=0.1, sway_m=0.02, layout=layout, seed=seed)


@contextmanager
def _subscribed(broker: Broker, hear: Callable[[str, dict[str, Any]], None]) -> Iterator[None]:
    """Ends when the agent has said that it is offline, which comes after its last result."""
    subscribed, offline = Event(), Event()

    def on_message(_client: Client, _data: object, message: MQTTMessage) -> None:
        payload = json.loads(message.payload)
        hear(message.topic.rpartition("/")[2], payload)
        if payload.get("state") == "offline":
            offline.set()

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = on_message
    client.on_subscribe = lambda *_: subscribed.set()
    client.connect(broker.host, broker.port)
    client.subscribe("earcount/#", qos=1)
    client.loop_start()
    try:
        if not subscribed.wait(TIMEOUT_S):
            raise InputError(f"The embedded broker at {broker} does not answer.")
        yield
        offline.wait(TIMEOUT_S)
    finally:
        client.disconnect()
        client.loop_stop()


def fly(video: Path, hfov_deg: float, stop: Event, show: Callable[[dict[str, Any]], None]) -> tuple[Summary, list[dict[str, Any]]]:
    """The summary, and the results as they came over MQTT."""
    results = []

    def hear(name: str, payload: dict[str, Any]) -> None:
        if name == "live":
            show(payload)
        elif name == "result":
            results.append(payload)

    with embedded_broker() as broker, _subscribed(broker, hear):
        log.info("Counting, and listening to earcount/demo/# at mqtt://%s", broker)
        settings = Settings(
            str(video), hfov=hfov_deg, telemetry=[str(video.with_suffix(".tlog"))], plots=video.with_suffix(".geojson"),
            trial="simulated", mqtt=f"mqtt://{broker}", device_id="demo", state_dir=video.parent,
        )
        summary = run_agent(settings, stop, show=lambda _: None, conclude=lambda _: None)
    return summary, results
