"""The LiteRT back end."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from earcount.arrays import Floats, Image
from earcount.cores import usable_cores


class LiteRtGraph:
    """For use by one thread at a time."""

    name = "LiteRT on the CPU"

    def __init__(self, graph: bytes, threads: int | None = None) -> None:
        self._run = Interpreter(model_content=graph, num_threads=threads or usable_cores()).get_signature_runner()
        self._quantization = {name: one["quantization"] for name, one in self._run.get_output_details().items()}

    def __call__(self, rgb: Image) -> dict[str, Floats]:
        outputs = self._run(rgb=rgb)
        return {
            name: (outputs[name].astype(np.float32) - zero_point) * np.float32(scale)
            for name, (scale, zero_point) in self._quantization.items()
        }
