"""The table of plots, from a journal."""

import io
import json
from dataclasses import asdict

from earcount.journal import Journal, Record
from earcount.result import unseen
from earcount.spreadsheet import write_rows

COLUMNS = (
    "trial",
    "visit",
    "plot_id",
    "ears",
    "area_m2",
    "share_seen",
    "ears_per_m2",
    "ci95_low",
    "ci95_high",
    "scale_source",
    "flags",
    "why_null",
    "time",
    "device",
    "model",
    "id",
)

Key = tuple[str | None, str, str | None]  # trial, visit and plot


def _key(record: Record) -> Key:
    return record["trial"], record["visit"], record["plot_id"]


def outlines(journal: Journal) -> dict[Key, str]:
    """The GeoJSON geometry of each plot that a run was given, as last given."""
    return {(run["trial"], run["visit"], name): shape for run in journal.runs() for name, shape in run["plots"].items()}


def current_table(journal: Journal) -> list[Record]:
    """Every plot in its file's order, seen or not, and then the stretches."""
    records = journal.records(current_only=True)
    plots = {key: asdict(unseen(str(key[2]))) | {"trial": key[0], "visit": key[1]} for key in outlines(journal)}
    plots |= {_key(record): record for record in records if record["plot_id"] is not None}
    return [*plots.values(), *(record for record in records if record["plot_id"] is None)]


def _flat(record: Record) -> Record:
    low, high = record["ci95"] or (None, None)
    flat = record | {"ci95_low": low, "ci95_high": high, "flags": " ".join(record["flags"])}
    return {column: flat.get(column) for column in COLUMNS}


def as_csv(records: list[Record]) -> str:
    text = io.StringIO()
    write_rows(text, [COLUMNS, *(list(_flat(record).values()) for record in records)])
    return text.getvalue()


def as_geojson(records: list[Record], shapes: dict[Key, str]) -> str:
    features = [
        {"type": "Feature", "geometry": json.loads(shapes.get(_key(record), "null")), "properties": _flat(record)}
        for record in records
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}) + "\n"
