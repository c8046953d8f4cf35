"""Run the nano model with a tracker over a video, and print its speed and tracks: track.py WEIGHTS PX TRACKER VIDEO"""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path

from offline import offline_yolo

WARM_UP_FRAMES = 5


def exported(weights: Path, width_px: int) -> Path:
    """OpenVINO in int8, the fastest on these cores, calibrated on the training photos beside the weights."""
    folder = weights.with_name(f"nano{width_px}_int8_openvino_model")
    if not folder.exists():
        size = (-(-width_px * 9 // 16 // 32) * 32, width_px)
        data = weights.parents[2] / "ears.yaml"
        Path(offline_yolo()(weights).export(format="openvino", imgsz=size, int8=True, data=data)).rename(folder)
    return folder


def main(weights: Path, width_px: int, tracker: str, video: Path) -> None:
    model, tracks, times_s = offline_yolo()(exported(weights, width_px), task="detect"), defaultdict(list), []
    size = (-(-width_px * 9 // 16 // 32) * 32, width_px)
    for result in model.track(video, stream=True, imgsz=size, tracker=f"{tracker}.yaml", max_det=1000, verbose=False):
        times_s.append(time.perf_counter())
        if (boxes := result.boxes).id is not None:
            for track, y, score in zip(boxes.id.tolist(), boxes.xywhn[:, 1].tolist(), boxes.conf.tolist(), strict=True):
                tracks[track].append((y, score))
    fps = (len(times_s) - 1 - WARM_UP_FRAMES) / (times_s[-1] - times_s[WARM_UP_FRAMES])
    print(json.dumps({"fps": fps, "tracks": list(tracks.values())}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3], Path(sys.argv[4]))
