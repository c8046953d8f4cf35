"""The agent as a process of its own."""

import subprocess
import sys
from pathlib import Path
from typing import IO


def start_agent(
    video: Path, hfov_deg: float, mqtt_url: str, device: str, output: IO[str] | int = subprocess.PIPE
) -> "subprocess.Popen[str]":
    """On a simulated trial, with its journal beside the video."""
    options = {
        "hfov": hfov_deg,
        "telemetry": video.with_suffix(".tlog"),
        "plots": video.with_suffix(".geojson"),
        "state-dir": video.parent,
        "mqtt": mqtt_url,
        "device-id": device,
    }
    command = [
        sys.executable,
        "-m",
        "earcount",
        "run",
        str(video),
        "--json",
        *(f"--{name}={value}" for name, value in options.items()),
    ]
    return subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL, text=True)
