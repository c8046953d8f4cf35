"""A TOML file as the defaults of a command's options, so that one set of checks serves both."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from earcount.errors import InputError
from earcount.settings import Settings

PATH_KEYS = {
    "source",
    "camera",
    "telemetry",
    "plots",
    "mqtt_ca",
    "mqtt_cert",
    "mqtt_key",
    "mqtt_password_file",
    "model",
}


def _as_typed(key: str, value: Any, folder: Path) -> Any:
    """As it would stand on the command line. Files are found beside the configuration."""
    if isinstance(value, dict):
        raise InputError(f"`{key}` must be a value, not a table.")
    texts = [str(one) for one in (value if isinstance(value, list) else [value])]
    if key in PATH_KEYS | {"state_dir"}:
        texts = [
            str(path) if (path := folder / Path(text).expanduser()).exists() or key == "state_dir" else text
            for text in texts
        ]
    return texts if key == "telemetry" else ",".join(texts)


def _load(context: typer.Context, path: Path | None) -> None:
    if path:
        from earcount.toml_file import read_toml

        try:
            document = read_toml(path, [field.name for field in fields(Settings)])
            context.default_map = {key: _as_typed(key, value, path.parent) for key, value in document.items()}
        except InputError as error:
            raise typer.BadParameter(str(error)) from error


Config = Annotated[
    Path | None,
    typer.Option(callback=_load, is_eager=True, help="A TOML file of settings, named as the options of `run`."),
]


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Spread a command's first parameter, the `Settings`, into options."""
    spread, own = inspect.signature(Settings).parameters, list(inspect.signature(command).parameters.values())[1:]

    @wraps(command, assigned=("__name__", "__doc__"))
    def gathered(**values: Any) -> None:
        command(Settings(**{name: values.pop(name) for name in spread}), **values)

    gathered.__signature__ = inspect.Signature([*spread.values(), *own])  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in (*spread.values(), *own)}
    del gathered.__wrapped__
    return gathered
