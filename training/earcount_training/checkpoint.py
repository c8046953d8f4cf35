"""Weights on disk: one NumPy archive that also holds its recipe, and is replaced whole or not at all."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from earcount.arrays import Floats
from earcount.errors import InputError
from earcount_training.recipe import Recipe

Values = dict[str, Floats]  # by the variable's path, as Keras's order of weights changes with the graph


@dataclass(frozen=True, slots=True)
class Checkpoint:
    recipe: Recipe
    step: int
    weights: Values
    optimizer: Values  # empty in a finished model


def values(variables: Iterable[Any]) -> Values:
    return {variable.path: np.asarray(variable.numpy()) for variable in variables}


def assign(variables: Iterable[Any], saved: Values) -> None:
    for variable in variables:
        variable.assign(saved[variable.path])


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    fields: dict[str, Any] = {"recipe": checkpoint.recipe.model_dump_json(), "step": checkpoint.step}
    fields |= {f"weights:{name}": value for name, value in checkpoint.weights.items()}
    fields |= {f"optimizer:{name}": value for name, value in checkpoint.optimizer.items()}
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        np.savez(file, **fields)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def load_checkpoint(path: Path) -> Checkpoint:
    try:
        with np.load(path) as archive:
            weights, optimizer = (
                {name.removeprefix(part): archive[name] for name in archive if name.startswith(part)}
                for part in ("weights:", "optimizer:")
            )
            return Checkpoint(
                Recipe.model_validate_json(str(archive["recipe"])), int(archive["step"]), weights, optimizer
            )
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, KeyError, EOFError, TypeError, BadZipFile) as error:
        raise InputError(f"{path}: not a whole checkpoint from `earcount train`.") from error
