"""The LiteRT back end."""

import os
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from earcount.arrays import Floats, Image


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _dequantized(tensor: Floats, details: dict[str, Any]) -> Floats:
    scale, zero_point = details["quantization"]
    return np.asarray((tensor.astype(np.float32) - zero_point) * np.float32(scale))


class LiteRtNetwork:
    """For use by one thread at a time."""

    def __init__(self, graph: bytes, threads: int | None = None) -> None:
        self._run = Interpreter(model_content=graph, num_threads=threads or usable_cores()).get_signature_runner()
        self._outputs = self._run.get_output_details()

    def __call__(self, rgb: Image) -> tuple[Floats, Floats]:
        outputs = self._run(rgb=rgb[None])
        score, log_sides = (_dequantized(outputs[name][0], self._outputs[name]) for name in ("score", "log_sides"))
        return score[..., 0], log_sides
