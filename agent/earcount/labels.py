"""Labelled photos in the format of the Global Wheat Head Detection data set, 2021."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earcount.arrays import Floats
from earcount.errors import InputError


@dataclass(frozen=True, slots=True)
class LabelledPhoto:
    path: Path
    xyxy: Floats
    site: str


def read_labels(folder: Path) -> list[LabelledPhoto]:
    table = folder / "labels.csv"
    with table.open(newline="", encoding="utf-8-sig") as file:
        rows = csv.DictReader(file)
        return [
            LabelledPhoto(
                folder / row["image_name"],
                np.array([b.split() for b in row["BoxesString"].split(";") if b != "no_box"], np.float32).reshape(-1, 4),
                row["domain"],
            )
            for row in rows
        ]
