"""CSV as spreadsheets save it, and CSV that they open safely."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from earcount.errors import InputError

MAX_TITLE_ROWS = 50
MAX_CELL = 10_000_000

csv.field_size_limit(MAX_CELL)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from error


def _key(heading: str) -> str:
    return heading.strip().lower().replace(" ", "_")


def read_rows(path: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Line numbers and rows, keyed in lower case. The header is the first row with the `required` columns."""
    text = read_text(path)
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            for _, cells in zip(range(MAX_TITLE_ROWS), rows, strict=False):
                header = [_key(cell) for cell in cells]
                if {_key(name) for name in required} <= set(header):
                    for cells in rows:
                        cells = [cell.strip() for cell in cells]
                        if any(cells[len(header) :]):
                            raise InputError(f"{path}, line {rows.line_num}: more cells than the header has.")
                        if any(cells):
                            yield rows.line_num, dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
                    return
        except csv.Error as error:
            raise InputError(f"{path}, line {rows.line_num}: {error}") from error
    raise InputError(f"{path}: no header row with the columns {', '.join(required)}.")


def _inert(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def write_rows(file: TextIO, rows: Iterable[Sequence[Any]]) -> None:
    csv.writer(file, lineterminator="\n").writerows([_inert(value) for value in row] for row in rows)
