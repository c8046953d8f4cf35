"""A broker inside this process, on loopback. It speaks MQTT 3.1.1."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

from amqtt.broker import Broker as AmqttBroker

from earcount.mqtt.broker import Broker

HOST = "127.0.0.1"
TIMEOUT_S = 10


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


@contextmanager
def embedded_broker() -> Iterator[Broker]:
    for name in ("amqtt", "transitions"):  # it logs every client that first tries MQTT 5 as an error
        logging.getLogger(name).setLevel(logging.CRITICAL)
    port = free_port()
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }

    async def start() -> AmqttBroker:
        broker = AmqttBroker(config)
        await broker.start()
        return broker

    loop = asyncio.new_event_loop()
    thread = Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()
    broker = asyncio.run_coroutine_threadsafe(start(), loop).result(TIMEOUT_S)
    try:
        yield Broker(HOST, port)
    finally:
        asyncio.run_coroutine_threadsafe(broker.shutdown(), loop).result(TIMEOUT_S)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
