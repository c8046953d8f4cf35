"""Plot results on simulated trials: python benchmarks/trials.py LABELLED_PHOTOS [CASE...]"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from harness import CACHE, earcount, filmed

from earcount.cli.output import print_table
from earcount_sim.autopilot import Autopilot
from earcount_sim.flight import OUT_SHARE, Flight
from earcount_sim.layout import SITE, Layout
from earcount_sim.scenario import Scenario

HEIGHTS_M = (0.6, 1.1, 0.85, 0.7, 1.0)


def trial(photos: Path | None, layout: Layout, **flight: Any) -> Scenario:
    """Long trials are filmed at 10 FPS, which is harder to follow and three times as quick to make."""
    return Scenario(
        Flight(layout.flight_m / OUT_SHARE[flight.get("route", "straight")], **flight), photos, layout=layout
    )


def fly(scenario: Scenario, *options: object) -> tuple[dict[str, Any], list[Any]]:
    video, truth = filmed(scenario)
    tlog = CACHE / "trial.tlog"
    assert scenario.layout
    scenario.autopilot.write_tlog(tlog, scenario.flight.views(), scenario.layout)
    summary = earcount(
        "run", video, "--hfov", truth["hfov"], "--telemetry", tlog, "--plots", video.with_suffix(".geojson"), *options
    ).lines[-1]
    return summary, truth["plots"]


def row(name: str, scenario: Scenario, *options: object) -> list[Any]:
    summary, truth = fly(scenario, *options)
    plots = summary["plots"]
    assert scenario.layout
    error, area = (
        np.array([(plot[key] or np.nan) / true[key] - 1 for plot, true in zip(plots, truth, strict=True)])
        for key in ("ears_per_m2", "area_m2")
    )
    clean = np.array([not plot["flags"] for plot in plots])
    held = [
        plot["ci95"][0] <= true["ears_per_m2"] <= plot["ci95"][1]
        for plot, true in zip(plots, truth, strict=True)
        if plot["ci95"]
    ]
    heights_m = np.resize(scenario.layout.crop_heights_m, len(plots))
    slope = np.polyfit(heights_m, error, 1)[0] / 10 if np.ptp(heights_m) else None
    flags = " ".join(sorted({flag for plot in plots for flag in plot["flags"]}))
    return [
        name,
        len(plots),
        np.nanmean(error),
        np.nanmax(np.abs(error)),
        np.nanmax(np.abs(area)),
        int((clean & (np.abs(error) <= 0.1)).sum()),
        int((~clean).sum()),
        np.mean(held),
        slope,
        flags,
    ]


def out_and_back(photos: Path) -> None:
    both, single = (fly(trial(photos, Layout(3), fps=15, route=route))[0]["plots"] for route in ("return", "straight"))
    print(
        "Out and back against one pass:",
        *(f"{a['ears_per_m2'] / b['ears_per_m2'] - 1:+.1%}" for a, b in zip(both, single, strict=True)),
    )


def many_plots(photos: Path) -> None:
    scenario = trial(photos, Layout(5))
    few = json.loads(filmed(scenario)[0].with_suffix(".geojson").read_text())
    others = (
        shapely.transform(shapely.box(x, y, x + 1, y + 2.5), SITE.to_degrees)
        for x in np.arange(1, 46) * 1.3
        for y in np.arange(111) * 3.0
    )
    features = [
        {"type": "Feature", "properties": {"plot_id": f"B{n}"}, "geometry": box.__geo_interface__}
        for n, box in enumerate(others)
    ]
    (path := CACHE / "many.geojson").write_text(json.dumps(few | {"features": few["features"] + features}))
    small, large = (max(fly(scenario, *options)[0]["fps"] for _ in range(2)) for options in ((), ("--plots", path)))
    print(f"FPS with {len(features) + 5} plots over that with 5: {large / small:.2f}")


def main(photos: Path, chosen: list[str]) -> None:
    rough = replace(
        trial(photos, Layout(10), fps=15, tilt_deg=10, readout_s=0.03),
        relief_m=0.1,
        sway_m=0.02,
        autopilot=Autopilot(lag_s=0.1),
    )
    varied = Layout(10, crop_heights_m=HEIGHTS_M)
    tall = trial(photos, varied, fps=10)
    cases: dict[str, tuple[Any, ...]] = {
        "standard": (trial(photos, Layout(5)),),
        "rough": (rough, "--readout-ms", 30),
        "rough, readout unknown": (rough,),
        "heights": (tall,),
        "heights, no rangefinder": (replace(tall, autopilot=Autopilot(rangefinder=False)),),
        "heights from 10 m": (trial(photos, varied, fps=10, hfov_deg=5.5, yaw_deg=1),),
        "interval": (trial(photos, Layout(200, length_m=1.6, alley_m=0.4), fps=10),),
    }
    rows = [row(name, *cases[name]) for name in chosen or cases if name in cases]
    print_table(
        {
            "trial": "",
            "plots": "d",
            "bias": "+.1%",
            "worst": ".1%",
            "worst area": ".1%",
            "good": "d",
            "flagged": "d",
            "in interval": ".1%",
            "per 10 cm": "+.1%",
            "flags": "",
        },
        rows,
    )
    for extra in (out_and_back, many_plots):
        if not chosen or extra.__name__ in chosen:
            extra(photos)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
