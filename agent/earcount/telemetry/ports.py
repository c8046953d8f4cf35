"""Serial ports and UDP addresses, as streams of bytes."""

import re
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol

import serial

DEFAULT_BAUD = 115200
READ_TIMEOUT_S = 0.1


class Port(Protocol):
    """Raises OSError when the device is gone."""

    def read(self) -> bytes: ...

    def write(self, data: bytes) -> None: ...

    def close(self) -> None: ...


class SerialPort:
    def __init__(self, device: str, baud: int) -> None:
        try:
            self._serial = serial.Serial(device, baud, timeout=READ_TIMEOUT_S, write_timeout=READ_TIMEOUT_S)
        except ValueError as error:
            raise OSError(str(error)) from error

    def read(self) -> bytes:
        return self._serial.read(self._serial.in_waiting or 1)

    def write(self, data: bytes) -> None:
        with suppress(serial.SerialTimeoutException):
            self._serial.write(data)

    def close(self) -> None:
        self._serial.close()


class UdpPort:
    """Listens, and answers whoever spoke last."""

    def __init__(self, host: str, port: int) -> None:
        self._peer: tuple[str, int] | None = None
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.settimeout(READ_TIMEOUT_S)
        try:
            self._socket.bind((host, port))
        except (OSError, OverflowError) as error:
            self._socket.close()
            raise OSError(str(error)) from error

    def read(self) -> bytes:
        try:
            data, self._peer = self._socket.recvfrom(65535)
        except TimeoutError:
            return b""
        return data

    def write(self, data: bytes) -> None:
        if self._peer:
            self._socket.sendto(data, self._peer)

    def close(self) -> None:
        self._socket.close()


def port_opener(name: str) -> Callable[[], Port] | None:
    """None where the name is not that of a port, and so is a file's."""
    if Path(name).is_file():
        return None
    if udp := re.fullmatch(r"udp(?:in)?:(?://)?([\w.-]*):(\d+)|(localhost|[\d.]+):(\d+)", name):
        return partial(UdpPort, udp[1] or udp[3] or "127.0.0.1", int(udp[2] or udp[4]))
    device, baud = re.fullmatch(r"(.*?)(?:[:,](\d{3,7}))?", name, re.DOTALL).groups()  # type: ignore[union-attr]
    if re.match(r"/dev/|COM\d+$", device) or Path(device).is_char_device():
        return partial(SerialPort, device, int(baud or DEFAULT_BAUD))
    return None
