"""`earcount convert`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from earcount.cli.options import Json, between
from earcount.cli.output import needs_extra
from earcount.errors import InputError
from earcount_training.commands import Data, print_scores

log = logging.getLogger("earcount")


def convert(
    checkpoint: Annotated[Path, typer.Argument(help="model.npz or state.npz from `earcount train`.")],
    data: Data,
    val: Annotated[Path, typer.Option(help="Labelled photos that were not trained on. They set the threshold.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")] = Path("detector.tflite"),
    max_drop: Annotated[float, between(0, 1, "The most AP50 or count accuracy that int8 may lose.")] = 0.015,
    calibration_crops: Annotated[int, typer.Option(min=1, help="Crops of the training photos to calibrate on.")] = 200,
    json: Json = False,
) -> None:
    """Make an int8 TFLite model from a checkpoint, and check it against float."""
    with needs_extra("train"):
        from earcount.labels.formats import read_labels
        from earcount_convert import conversion
        from earcount_training.checkpoint import load_checkpoint

    out.parent.mkdir(parents=True, exist_ok=True)
    converted = conversion.convert(load_checkpoint(checkpoint), data, read_labels(val), calibration_crops)
    print_scores("form", [("float", converted.float_scores), ("int8", converted.int8_scores)], json)
    if fault := converted.fault(max_drop):
        raise InputError(f"{fault}. Nothing was written. A b0 backbone does not survive int8: use lite0.")
    out.write_bytes(converted.content)
    log.info("Wrote %s, with a threshold of %.3f.", out, converted.min_score)
