"""Weights on disk: one NumPy archive that also holds its recipe, and is replaced whole or not at all."""

import os
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from earcount.arrays import Floats
from earcount.errors import InputError
from earcount_training.recipe import Recipe


@dataclass(frozen=True, slots=True)
class Checkpoint:
    recipe: Recipe
    step: int
    weights: list[Floats]
    optimizer: list[Floats]  # empty in a finished model


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        arrays = (*checkpoint.weights, *checkpoint.optimizer)
        np.savez(file, *arrays, recipe=checkpoint.recipe.model_dump_json(), step=checkpoint.step, weights=len(checkpoint.weights))
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def load_checkpoint(path: Path) -> Checkpoint:
    try:
        with np.load(path) as archive:
            arrays = [archive[f"arr_{index}"] for index in range(len(archive.files) - 3)]
            weights = int(archive["weights"])
            recipe = Recipe.model_validate_json(str(archive["recipe"]))
            return Checkpoint(recipe, int(archive["step"]), arrays[:weights], arrays[weights:])
    except (OSError, ValueError, KeyError, EOFError, TypeError, BadZipFile) as error:
        raise InputError(f"{path}: not a checkpoint from `earcount train` ({error})") from error
