"""The errors that a user can put right."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(Exception):
    """A file, device or setting cannot be used. The message says what is wrong, where, and what to do."""


class WrongUsage(InputError):
    """The settings themselves are at fault, so the command's status is 2."""


@contextmanager
def files_explained(path: Path | None = None) -> Iterator[None]:
    """`path` is for errors that name no file, as when a card fails in the middle of a read."""
    try:
        yield
    except OSError as error:
        name = error.filename or path
        raise InputError(f"{name}: {error.strerror or error}" if name else str(error)) from error


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"This needs {error.name}. In earcount's folder, run: pip install '.[{extra}]'") from error
