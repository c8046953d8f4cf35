"""Labelled photos in the format of the Global Wheat Head Detection data set, 2021."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earcount.arrays import Floats
from earcount.errors import InputError
from earcount.spreadsheet import read_rows


@dataclass(frozen=True, slots=True)
class LabelledPhoto:
    path: Path
    xyxy: Floats
    site: str


def _boxes(text: str) -> Floats:
    boxes = [box.split() for box in text.lower().split(";") if box.strip() not in ("", "no_box")]
    xyxy = np.array(boxes, np.float32).reshape(len(boxes), 4)
    if not (np.isfinite(xyxy).all() and (xyxy[:, 2:] >= xyxy[:, :2]).all()):
        raise ValueError("a box ends before it starts")
    return xyxy


def read_labels(folder: Path) -> list[LabelledPhoto]:
    table, photos = folder / "labels.csv", []
    for line, row in read_rows(table, required=("image_name", "BoxesString")):
        if not row["boxesstring"]:
            raise InputError(f"{table}, line {line}: no boxes. Write no_box for a photo without ears.")
        try:
            xyxy = _boxes(row["boxesstring"])
        except ValueError as error:
            raise InputError(f"{table}, line {line}: write boxes as `x1 y1 x2 y2`, joined by `;`.") from error
        if not (folder / row["image_name"]).is_file():
            raise InputError(f"{table}, line {line}: there is no photo {row['image_name']!r} in {folder}.")
        photos.append(LabelledPhoto(folder / row["image_name"], xyxy, row.get("domain") or folder.name))
    if not photos:
        raise InputError(f"{table}: no rows under the header.")
    return photos
