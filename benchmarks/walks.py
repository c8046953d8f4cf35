"""A simulated walk over 20 plots: python benchmarks/walks.py LABELLED_PHOTOS"""

import sys
from pathlib import Path

from harness import earcount, filmed

from earcount.cli.output import print_table
from earcount_sim.layout import Layout
from earcount_sim.scenario import Scenario
from earcount_sim.stroll import Stroll

SPEED_M_S = 0.7


def main(photos: Path) -> None:
    layout = Layout(20, length_m=3, crop_heights_m=(0.85, 0.7, 1.0))
    stroll = Stroll(layout.flight_m / SPEED_M_S, SPEED_M_S, resolution_wh=(1600, 900), fps=12, mm_per_px=0.75)
    video, truth = filmed(Scenario(stroll, photos, relief_m=0.05, sway_m=0.01, layout=layout))
    options = ("--hfov", truth["hfov"], "--pole-height", truth["pole_height"], "--plot-list", video.with_suffix(".csv"))
    plots = earcount("walk", video, *options).lines[-1]["plots"]
    print_table(
        {"plot": "", "true ears/m²": ".0f", "error": "+.1%", "area": "+.1%", "flags": ""},
        [
            (
                true["plot_id"],
                true["ears_per_m2"],
                *(found[key] and found[key] / true[key] - 1 for key in ("ears_per_m2", "area_m2")),
                " ".join(found["flags"]),
            )
            for found, true in zip(plots, truth["plots"], strict=True)
        ],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
