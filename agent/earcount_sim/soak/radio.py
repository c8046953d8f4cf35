"""A link to the broker that can be cut, or go silent, as a radio's does."""

import select
import socket
from contextlib import suppress
from threading import Event, Thread
from typing import Literal

from earcount.mqtt.broker import Broker
from earcount.mqtt.embedded import HOST


class Radio:
    """Set `state` at any time. A silent link takes bytes and passes none on."""

    def __init__(self, broker: Broker) -> None:
        self.state: Literal["up", "cut", "silent"] = "up"
        self._broker, self._closing = broker, Event()
        self._server = socket.create_server((HOST, 0))
        self._peers: dict[socket.socket, socket.socket] = {}
        self.url = f"mqtt://{HOST}:{self._server.getsockname()[1]}"
        self._thread = Thread(target=self._relay, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _drop(self, end: socket.socket) -> None:
        if other := self._peers.pop(end, None):
            del self._peers[other]
            end.close()
            other.close()

    def _relay(self) -> None:
        while not self._closing.is_set():
            for end in select.select([self._server, *self._peers], [], [], 0.01)[0]:
                if end is self._server:
                    near, _ = self._server.accept()
                    try:
                        far = socket.create_connection((self._broker.host, self._broker.port))
                        self._peers |= {near: far, far: near}
                    except OSError:
                        near.close()
                elif end in self._peers:
                    data = b""
                    with suppress(OSError):
                        data = end.recv(65536)
                        if self.state == "up":
                            self._peers[end].sendall(data)
                    if not data:
                        self._drop(end)
            while self._peers and (self.state == "cut" or self._closing.is_set()):
                self._drop(next(iter(self._peers)))
        self._server.close()
