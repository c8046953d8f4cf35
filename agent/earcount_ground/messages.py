"""What the station accepts from the broker. Anyone who can publish may have written it."""

import io
import json
from typing import Annotated, Any, Literal

import shapely
from PIL import Image as Pillow
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

MAX_BYTES = {"status": 8_000, "live": 8_000, "result": 16_000, "preview": 200_000, "trial": 1_000_000}
MAX_PREVIEW_PX = 2000


def _encodable(text: str) -> str:
    text.encode()
    return text


Text = Annotated[str, Field(max_length=500), AfterValidator(_encodable)]
Flags = Annotated[list[Text], Field(max_length=40)]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Amount = Annotated[float, Field(ge=0, le=1e12)]


class _Message(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class _Versioned(_Message):
    version: Literal[1] = Field(alias="schema")


class Status(_Versioned):
    state: Literal["online", "offline"]
    faults: Flags = []
    fps: Amount | None = None
    temperature_c: float | None = None
    journal: Text | None = None
    seq: Count | None = None
    unsent: Count | None = None
    run: Text | None = None


class Position(_Message):
    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)
    accuracy_m: Amount


class Counted(_Message):
    plot_id: Text | None
    ears: Count | None
    area_m2: Amount | None
    ears_per_m2: Amount | None
    flags: Flags


class Finished(Counted):
    ci95: Annotated[list[Amount], Field(min_length=2, max_length=2)] | None
    share_seen: Amount | None
    scale_source: Text | None
    why_null: Text | None
    course_deg: Amount | None = None


class Walking(_Message):
    state: Literal["ready", "counting", "stopped"]
    number: Count
    plots: Count
    next_plot_id: Text | None
    counted_before: bool
    ears: Count | None
    ears_per_m2: Amount | None
    flags: Flags
    last: Finished | None
    notice: Text | None


class Live(_Versioned, Counted):
    position: Position | None
    fps: Amount | None
    frame: Count | None = None
    walk: Walking | None = None


class Result(_Versioned, Finished):
    id: Text
    device: Text
    journal: Text
    seq: Annotated[Count, Field(ge=1)]
    supersedes: Text | None
    outranked_by: Text | None
    trial: Text | None
    visit: Text
    growth_stage: Text | None = None
    run: Text
    time: Text | None
    model: Text
    evidence: Flags


def _outline(geometry: dict[str, Any]) -> dict[str, Any]:
    shape = shapely.from_geojson(json.dumps(geometry, allow_nan=False), on_invalid="ignore")
    if shape is None or shape.is_empty or not shape.geom_type.endswith("Polygon") or max(map(abs, shape.bounds)) > 180:
        raise ValueError("not a polygon in degrees")
    return geometry


Cell = Annotated[str, AfterValidator(_encodable)]


class Described(_Message):
    plot_id: Text
    geometry: Annotated[dict[str, Any], AfterValidator(_outline)] | None
    cells: list[Cell] | None


class TrialPart(_Versioned):
    run: Text
    trial: Text | None
    visit: Text
    settings: dict[Text, Text | float | bool | None]
    part: Count
    parts: int = Field(ge=1, le=10_000)
    headings: list[Cell]
    plots: list[Described] = Field(max_length=200)

    @model_validator(mode="after")
    def _fits(self) -> "TrialPart":
        if self.part >= self.parts or any(
            p.cells is not None and len(p.cells) != len(self.headings) for p in self.plots
        ):
            raise ValueError("the part or a row does not fit")
        return self


class PreviewOf(_Message):
    run: Text
    plot_id: Text | None


def preview_of(jpeg: bytes) -> PreviewOf | None:
    """From the picture's comment."""
    try:
        with Pillow.open(io.BytesIO(jpeg), formats=["JPEG"]) as header:
            size, comment = header.size, header.info.get("comment")
    except (OSError, SyntaxError, Pillow.DecompressionBombError) as error:
        raise ValueError("not a JPEG") from error
    if max(size) > MAX_PREVIEW_PX:
        raise ValueError("too large")
    return PreviewOf.model_validate_json(comment) if comment else None
