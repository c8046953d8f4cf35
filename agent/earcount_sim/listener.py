"""A subscriber that keeps all that one device publishes."""

import json
import time
from collections import defaultdict
from collections.abc import Callable
from threading import Event
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from earcount.errors import InputError
from earcount.mqtt.broker import Broker
from earcount.mqtt.outbox import topic

TIMEOUT_S = 10.0


class Listener:
    def __init__(self, broker: Broker, device: str, on_live: Callable[[dict[str, Any]], None] = lambda _: None) -> None:
        self.heard: dict[str, list[Any]] = defaultdict(list)  # by the topic's last level
        self._on_live, subscribed = on_live, Event()
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.on_message = self._on_message
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.connect(broker.host, broker.port)
        self.client.subscribe([(topic(device, name), 1) for name in ("status", "live", "result")])
        self.client.loop_start()
        if not subscribed.wait(TIMEOUT_S):
            self.close()
            raise InputError(f"The broker at {broker} does not answer.")

    def _on_message(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        name, payload = message.topic.rpartition("/")[2], json.loads(message.payload)
        self.heard[name].append(payload)
        if name == "live":
            self._on_live(payload)

    def wait(self, done: Callable[[], object], timeout_s: float = TIMEOUT_S) -> bool:
        deadline = time.monotonic() + timeout_s
        while not done() and time.monotonic() < deadline:
            time.sleep(0.02)
        return bool(done())

    def wait_until_offline(self) -> bool:
        """The agent says so after its last result."""
        return self.wait(lambda: self.heard["status"] and self.heard["status"][-1]["state"] == "offline")

    def close(self) -> None:
        self.client.disconnect()
        self.client.loop_stop()
