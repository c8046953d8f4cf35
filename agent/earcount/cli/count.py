"""`earcount count`."""

import logging
from contextlib import ExitStack
from itertools import count as naturals
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from earcount.cli.options import Json, MinScore, Model, between
from earcount.cli.output import print_json, print_table, printable, tracked
from earcount.detector.model_file import SHIPPED_MODEL
from earcount.errors import InputError
from earcount.spreadsheet import write_rows

if TYPE_CHECKING:
    from earcount.photo_batch import Counted

log = logging.getLogger(__name__)

COLUMNS = {"image": "", "count": "d", "area_m2": ".3f", "ears_per_m2": ".0f"}
ANNOTATED_SUFFIX = ".ears.jpg"


def _expand(paths: list[Path]) -> tuple[list[Path], list[InputError]]:
    from earcount.photo_files import find_photos

    photos, errors = [], []
    for path in paths:
        try:
            photos += (
                [one for one in find_photos(path) if not one.name.endswith(ANNOTATED_SUFFIX)]
                if path.is_dir()
                else [path]
            )
        except InputError as error:
            errors.append(error)
    return photos, errors


def _line(counted: "Counted") -> dict[str, Any]:
    ears, area_m2, density = counted.count.ears, counted.count.area_m2, counted.count.ears_per_m2
    return {
        "image": str(counted.path),
        "count": len(ears),
        "boxes": [
            [*(round(x, 1) for x in box), round(score, 4)]
            for box, score in zip(ears.xyxy.tolist(), ears.score.tolist(), strict=True)
        ],
        "area_m2": area_m2 and round(area_m2, 6),
        "ears_per_m2": density and round(density, 2),
        "why_null": counted.count.why_null,
    }


def _free_name(folder: Path, photo: Path, taken: set[Path]) -> Path:
    """Photos from two folders can share a name."""
    names = (folder / f"{photo.stem}{f'-{n}' if n > 1 else ''}{ANNOTATED_SUFFIX}" for n in naturals(1))
    taken.add(name := next(name for name in names if name not in taken))
    return name


def count(
    paths: Annotated[list[Path], typer.Argument(help="JPEG, PNG, TIFF or WebP photos, or folders of them.")],
    mm_per_px: Annotated[
        float | None, between(0.001, 100, "A pixel's size at the ears. Gives ears per m².", "X")
    ] = None,
    csv: Annotated[Path | None, typer.Option(help="Also write the table to this .csv file.")] = None,
    annotate: Annotated[Path | None, typer.Option(help="Write copies with boxes into this folder.")] = None,
    min_score: MinScore = None,
    model: Model = SHIPPED_MODEL,
    json: Json = False,
) -> None:
    """Count the ears in photos."""
    if csv and csv.is_file() and csv.suffix.lower() != ".csv":
        raise typer.BadParameter(f"This would overwrite {csv}. Give the name of a .csv file.", param_hint="--csv")
    from earcount.photo_batch import count_photos

    photos, errors = _expand(paths)
    for error in errors:
        log.error("Error: %s", printable(str(error)))
    rows, taken = [], set[Path]()
    if annotate:
        annotate.mkdir(parents=True, exist_ok=True)
    with ExitStack() as files:
        sheet = None
        for counted in tracked(
            count_photos(photos, model, min_score, mm_per_px, bool(annotate)), "Counting", len(photos)
        ):
            if isinstance(counted, InputError):
                log.error("Error: %s", printable(str(counted)))
                errors.append(counted)
                continue
            line = _line(counted)
            rows.append([line[column] for column in COLUMNS])
            if json:
                print_json(line)
            if csv:
                if sheet is None:  # not sooner, so that a mistyped command leaves an earlier table alone
                    csv.parent.mkdir(parents=True, exist_ok=True)
                    sheet = files.enter_context(csv.open("w", encoding="utf-8", errors="replace"))
                    write_rows(sheet, [list(COLUMNS)])
                write_rows(sheet, rows[-1:])
            if annotate and counted.annotated:
                _free_name(annotate, counted.path, taken).write_bytes(counted.annotated)
    if rows and not json:
        shown = dict(list(COLUMNS.items())[: None if mm_per_px else 2])
        print_table(shown, (row[: len(shown)] for row in rows))
    if errors:
        raise typer.Exit(1)
