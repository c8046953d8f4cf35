"""Count, area, speed and memory on simulated flights: python benchmarks/flights.py LABELLED_PHOTOS [CASE...]"""

import sys
from pathlib import Path

from harness import earcount, filmed

from earcount.cli.output import print_table
from earcount_sim.bench.pipeline import decoding_fps
from earcount_sim.flight import Flight
from earcount_sim.scenario import Scenario


def main(photos: Path, chosen: list[str]) -> None:
    cases = {
        "standard": Scenario(Flight(), photos),
        "hover": Scenario(Flight(route="hover"), photos),
        "return": Scenario(Flight(route="return"), photos),
        "3 m/s": Scenario(Flight(4, 3), photos),
        "4K": Scenario(Flight(5, resolution_wh=(3840, 2160), mm_per_px=0.25), photos),
        "wind": Scenario(Flight(), photos, relief_m=0.1, sway_m=0.02),
        "drawn 300": Scenario(Flight(5), None, (300,), 0.1, 0.02, seed=2),
        "drawn 800": Scenario(Flight(5), None, (800,), 0.1, 0.02, seed=4),
        "drawn 800, hover": Scenario(Flight(7, route="hover"), None, (800,), 0.1, 0.02, seed=3),
    }
    rows = []
    for name in chosen or cases:
        video, truth = filmed(cases[name])
        outcome, decoding = (
            earcount("run", video, "--hfov", truth["hfov"], "--height", truth["height"]),
            decoding_fps(video),
        )
        found = outcome.lines[-1]
        errors = (found[key] / truth[key] - 1 for key in ("ears", "area_m2"))
        rows.append(
            [
                name,
                truth["ears"],
                *errors,
                found["detector_runs"],
                found["fps"],
                found["fps"] / decoding,
                outcome.peak_mb,
                " ".join(found["flags"]),
            ]
        )
    print_table(
        {
            "flight": "",
            "ears": "d",
            "count": "+.1%",
            "area": "+.1%",
            "looks": "d",
            "FPS": ".0f",
            "of decoding": ".0%",
            "MB": ".0f",
            "flags": "",
        },
        rows,
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
