"""Runs ONNX networks on the CPU, with OpenVINO."""

import platform
import threading
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from traplake.errors import DataError
from traplake.models.onnx_import import openvino
from traplake.models.onnx_integers import RANGES, use_integers


class OnnxNetwork:
    """An ONNX file as a function from arrays to arrays, which several threads may call at once.

    `part` names the inputs and outputs of a part of the graph, to run in place of the whole.
    On x86, convolutions use integers if the file states their ranges, unless `exact` is set. The cores
    are divided among `callers`, the number of threads that will call at once.
    """

    def __init__(
        self,
        path: Path,
        part: tuple[list[str], list[str]] | None = None,
        *,
        exact: bool = False,
        callers: int = 1,
    ) -> None:
        core = openvino.Core()
        try:
            model = core.read_model(path.read_bytes())
            stated = model.get_rt_info(["framework"]).astype(dict) if model.has_rt_info("framework") else {}
            if part:
                inputs, outputs = part
                model = openvino.Model(
                    [model.output(name) for name in outputs],
                    [model.input(name).get_node() for name in inputs],
                )
        except RuntimeError as error:
            raise DataError(f"{path} is damaged, or is not the ONNX network that was expected.") from error
        self.metadata: dict[str, str] = {name: value.astype(str) for name, value in stated.items()}
        if RANGES in self.metadata and not exact and platform.machine().lower() in ("x86_64", "amd64"):
            use_integers(model, self.metadata[RANGES])
        self._compiled = core.compile_model(
            model,
            "CPU",
            {"INFERENCE_PRECISION_HINT": "f32", "NUM_STREAMS": str(callers), "ENABLE_CPU_PINNING": False},
        )
        self._own = threading.local()

    def __call__(self, *inputs: NDArray) -> list[NDArray[np.float32]]:
        if not hasattr(self._own, "request"):
            self._own.request = self._compiled.create_infer_request()
        return list(self._own.request.infer(list(inputs), share_inputs=True).to_tuple())
