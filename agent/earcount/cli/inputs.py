"""From options to the things that they name."""

import re
import socket
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from earcount.cli.options import MAX_NAME, split_numbers
from earcount.errors import InputError
from earcount.settings import Settings

if TYPE_CHECKING:
    from earcount.journal import Journal
    from earcount.mqtt.broker import Broker
    from earcount.optics import Lens
    from earcount.plots.trial import Trial


def state_folder(given: Path | None) -> Path:
    from platformdirs import user_state_path

    return given or user_state_path("earcount", appauthor=False)


def existing_journal(given: Path | None) -> "Journal":
    from earcount.journal import FILE, Journal

    if not (state_folder(given) / FILE).is_file():
        raise InputError(f"{state_folder(given)}: no journal here. Give the --state-dir that `earcount run` used.")
    return Journal(state_folder(given))


def device_name(given: str | None) -> str:
    return given or re.sub(r"[^\w.-]", "-", socket.gethostname())[:MAX_NAME] or "earcount"


def broker(url: str, ca: Path | None, cert: Path | None, key: Path | None, password_file: Path | None) -> "Broker":
    from earcount.mqtt.broker import parse_broker

    try:
        return parse_broker(url, ca, cert, key, password_file)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--mqtt") from None


def lens(hfov_deg: float | None, camera: Path | None) -> "Lens | None":
    from earcount.optics import Lens, read_camera

    if camera and hfov_deg:
        raise typer.BadParameter("Give --hfov or --camera, not both.")
    return read_camera(camera).lens if camera else Lens.from_hfov(hfov_deg) if hfov_deg else None


def trial(
    path: Path, name_column: str | None, inset_m: float | None, side_m: float | None, end_m: float | None, shift: str
) -> "Trial":
    from earcount.plots.trial import Insets, read_trial

    insets = Insets(inset_m if side_m is None else side_m, inset_m if end_m is None else end_m)
    found = read_trial(path, name_column, insets, split_numbers(shift))
    if all(plot.inner.is_empty for plot in found.plots):
        raise InputError(f"{path}: the insets leave nothing of any plot. They are in metres.")
    return found


def broker_of(settings: Settings) -> "Broker | None":
    if not settings.mqtt:
        return None
    return broker(settings.mqtt, settings.mqtt_ca, settings.mqtt_cert, settings.mqtt_key, settings.mqtt_password_file)


def trial_of(settings: Settings) -> "Trial | None":
    if not settings.plots:
        return None
    return trial(
        settings.plots, settings.plot_name, settings.plot_inset, settings.side_inset, settings.end_inset, settings.shift
    )
