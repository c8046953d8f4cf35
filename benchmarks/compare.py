"""earcount beside its peers, on the same flights and cores: compare.py GWHD PEERS_PYTHON NANO_WEIGHTS [D0.onnx]

Each peer's way of counting is tuned on the standard flight over `val`, and reported over `test`.
"""

import json
import subprocess
import sys
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from harness import earcount, filmed

from earcount.cli.output import print_table
from earcount_sim.bench.pipeline import decoding_fps
from earcount_sim.flight import Flight
from earcount_sim.scenario import Scenario

WIDTHS_PX = (640, 1280)  # the usual one, and the one at which it sees ears as large as in training
TRACKERS = ("bytetrack", "botsort")
SCORES = [score / 100 for score in range(10, 70, 2)]

Track = list[tuple[float, float]]  # the height in the picture and the score, frame by frame


@dataclass(frozen=True, slots=True)
class Rule:
    by_line: bool
    min_frames: int
    min_score: float

    def count(self, tracks: list[Track], swept_share: float) -> float:
        """A line passes over less ground than the picture shows, which is made up for."""
        kept = [t for t in tracks if len(t) >= self.min_frames and fmean(score for _, score in t) >= self.min_score]
        return sum(t[0][0] < 0.5 <= t[-1][0] for t in kept) / swept_share if self.by_line else len(kept)


def tracked(python: str, weights: str, width_px: int, tracker: str, video: Path) -> Any:
    command = [python, str(Path(__file__).parent / "peers/track.py"), weights, str(width_px), tracker, str(video)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])


def main(gwhd: Path, python: str, weights: str, d0: list[str]) -> None:
    flight = Flight()
    (tuning, tuning_truth), (video, truth) = (filmed(Scenario(flight, gwhd / part)) for part in ("val", "test"))
    flown_m = flight.seconds * flight.speed_m_s
    swept_share = flown_m / (flown_m + flight.resolution_wh[1] * flight.mm_per_px / 1000)
    ours = sorted((earcount("run", video).lines[-1] for _ in range(3)), key=lambda run: run["fps"])[1]
    rows = [["decoding alone", decoding_fps(video), None], ["earcount", ours["fps"], ours["ears"]]]
    for width_px, tracker in product(WIDTHS_PX, TRACKERS):
        practice, run = (tracked(python, weights, width_px, tracker, one) for one in (tuning, video))
        for by_line in (False, True):
            rules = [Rule(by_line, frames, score) for frames in (1, 2, 3, 5) for score in SCORES]
            rule = min(rules, key=lambda one: abs(one.count(practice["tracks"], swept_share) - tuning_truth["ears"]))
            name = f"nano, {width_px} px, {tracker}, {'a line' if by_line else 'track ids'}"
            rows.append([name, run["fps"], rule.count(run["tracks"], swept_share)])
    for model in d0:
        run = earcount("run", video, "--model", model, "--every-frame", "--threads", 2).lines[-1]
        rows.append(["stock D0 in float, every frame, on our map", run["fps"], run["ears"]])
    print_table(
        {"counter": "", "FPS": ".0f", "count": "+.1%", "earcount is faster by": ".1f"},
        [(name, fps, ears and ears / truth["ears"] - 1, ours["fps"] / fps) for name, fps, ears in rows],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2], sys.argv[3], sys.argv[4:])
