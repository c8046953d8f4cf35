"""A training recipe, as read from TOML."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from earcount.errors import InputError
from earcount.toml_file import read_toml

RECIPES = Path(__file__).parent / "recipes"


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Source(_Strict):
    kind: Literal["boxes", "masks", "no_ears", "drawn"]
    folder: str = ""  # under the data folder
    masks: str = ""
    photos: int = Field(24, ge=1, le=1000)  # how many to draw
    share: float = Field(gt=0)  # of the samples


class Recipe(_Strict):
    backbone: Literal["lite0", "b0"] = "lite0"
    imagenet: bool = True
    frozen_stages: int = Field(2, ge=0, le=7)
    seed: int = Field(0, ge=0)
    steps: int = Field(ge=1)
    batch: int = Field(16, ge=1)
    crop_px: int = Field(256, ge=128, multiple_of=128)
    ear_px: float = Field(37, gt=8)  # the median ear's size in the network's input
    learning_rate: float = Field(4e-3, gt=0)
    backbone_learning_rate: float = Field(4e-4, gt=0)
    weight_decay: float = Field(0.02, ge=0)
    warmup_steps: int = Field(150, ge=1)
    decay_share: float = Field(0.7, gt=0, le=1)  # the rate is level, then falls to nothing over this share of the steps
    sources: list[Source] = Field(min_length=1)


def find_recipe(name: str) -> Path:
    shipped = {path.stem: path for path in RECIPES.glob("*.toml")}
    path = shipped.get(name, Path(name))
    if not path.is_file():
        raise InputError(f"{name}: no such recipe. Give a TOML file, or one of: {', '.join(sorted(shipped))}.")
    return path


def read_recipe(path: Path) -> Recipe:
    try:
        return Recipe.model_validate(read_toml(path, Recipe.model_fields))
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise InputError(f"{path}: {'; '.join(faults)}") from error
