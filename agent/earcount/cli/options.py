"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

MAX_NAME = 64


def between(low: float, high: float, help: str, metavar: str = "NUMBER") -> Any:
    """A number in a range. Typer's own range lets `nan` through."""

    def check(value: float | None) -> float | None:
        if value is not None and not low <= value <= high:
            raise typer.BadParameter(f"{value:g} is not between {low:g} and {high:g}.")
        return value

    return typer.Option(callback=check, help=help, metavar=metavar)


def numbers(text: str, count: int, option: str, example: str) -> tuple[float, ...]:
    """From text such as 1920x1080 or 0.1,0."""
    parts = re.split(r"\s*[xX×,;]\s*", text.strip())
    if len(parts) != count or not all(re.fullmatch(r"[-+]?\d{1,9}(\.\d+)?", part) for part in parts):
        raise typer.BadParameter(f"{text!r} is not of the form {example}.", param_hint=option)
    return tuple(map(float, parts))


def _topic_level(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(rf"\w[\w .-]{{0,{MAX_NAME - 1}}}", name):
        raise typer.BadParameter(f"Use up to {MAX_NAME} letters, digits, spaces, dots, - and _.")
    return name


Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
Model = Annotated[Path, typer.Option(help="A model in place of the shipped one.", show_default=False)]
MinScore = Annotated[float | None, between(0, 1, "In place of the model's own threshold.", "S")]
StateDir = Annotated[Path | None, typer.Option(help="The journal's folder. [default: the user's state folder]")]
DeviceId = Annotated[str | None, typer.Option(callback=_topic_level, help="[default: the host name]", metavar="NAME")]
Mqtt = Annotated[str | None, typer.Option(help="mqtt://HOST:PORT, or mqtts://USER@HOST:PORT for TLS.", metavar="URL")]
MqttCa = Annotated[Path | None, typer.Option(help="The certificate authority to trust, in place of the system's.")]
MqttCert = Annotated[Path | None, typer.Option(help="A client certificate.")]
MqttKey = Annotated[Path | None, typer.Option(help="The client certificate's key.")]
MqttPasswordFile = Annotated[Path | None, typer.Option(help="Or set EARCOUNT_MQTT_PASSWORD.")]
