"""Starting and stopping the station's parts."""

import logging
import secrets
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Thread

import psutil
from waitress.server import create_server

from earcount.errors import InputError
from earcount.journal import Journal
from earcount.mqtt.broker import Broker
from earcount.mqtt.embedded import HOST, embedded_broker
from earcount_ground.receiver import Receiver
from earcount_ground.station import Station
from earcount_ground.web import build_app

CONNECT_WAIT_S = 3


@dataclass(frozen=True, slots=True)
class Serving:
    station: Station
    broker: Broker
    urls: list[str]  # the first is the likeliest to be reached


def network_addresses() -> list[str]:
    """Of this computer, those of a hotspot or a router first."""
    up = {name for name, interface in psutil.net_if_stats().items() if interface.isup}
    found = [
        a.address
        for name, each in psutil.net_if_addrs().items()
        for a in each
        if name in up and a.family == socket.AF_INET
    ]
    return sorted(found, key=lambda address: (address.startswith("127."), not address.startswith("192.168."))) or [HOST]


def kept_secret(path: Path) -> str:
    """It outlasts a restart, so that phones and agents in the field get back in."""
    if not path.is_file() or not path.read_text().strip():
        path.touch(0o600)
        path.write_text(secrets.token_urlsafe(16))
    return path.read_text().strip()


@contextmanager
def ground_station(
    store: Path, broker: Broker | None, port: int, broker_port: int, on_network: bool
) -> Iterator[Serving]:
    """Without a broker it starts its own. A port of 0 is any that is free."""
    with ExitStack() as stack:
        station = Station(stack.enter_context(closing(Journal(store))))
        try:
            listener = stack.enter_context(socket.create_server(("" if on_network else HOST, port)))
        except OSError as error:
            raise InputError(f"Port {port} cannot be used: {error.strerror}. Give another --port.") from error
        if not broker:
            password = kept_secret(store / "broker-password") if on_network else None
            broker = stack.enter_context(embedded_broker(broker_port, password))
        receiver = stack.enter_context(closing(Receiver(broker, station)))
        secret, port = kept_secret(store / "page-key") if on_network else None, listener.getsockname()[1]
        urls = (
            [f"http://{host}:{port}/?key={secret}" for host in network_addresses()]
            if secret
            else [f"http://{HOST}:{port}/"]
        )
        logging.getLogger("waitress").setLevel(logging.ERROR)
        app = build_app(station, receiver.send, secret, urls[0])
        server = create_server(app, sockets=[listener.dup()], threads=6, max_request_body_size=10_000)
        Thread(target=server.run, name="pages", daemon=True).start()
        stack.callback(server.close)
        receiver.connected.wait(CONNECT_WAIT_S)
        yield Serving(station, broker, urls)
