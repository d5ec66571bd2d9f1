"""Runs ONNX networks on the CPU, with OpenVINO and without its telemetry."""

import sys
import threading
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from traplake.errors import DataError

# OpenVINO's model converter reports every import to its makers. OpenVINO loads without it.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

# The bindings set up their NumPy types on first use, and deadlock if two threads get there at once.
_ = openvino.Tensor(np.zeros(1, np.float32), shared_memory=True).data


class OnnxNetwork:
    """An ONNX file as a function from arrays to arrays, which several threads may call at once.

    `part` names the inputs and outputs of a part of the graph, to run in place of the whole.
    Convolutions use 16-bit floats where the CPU has them, unless `exact` is set. The cores are
    divided among `callers`, the number of threads that will call at once.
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
        mode = "ACCURACY" if exact else "PERFORMANCE"
        self._compiled = core.compile_model(
            model,
            "CPU",
            {"EXECUTION_MODE_HINT": mode, "NUM_STREAMS": str(callers), "ENABLE_CPU_PINNING": False},
        )
        self._own = threading.local()

    def __call__(self, *inputs: NDArray) -> list[NDArray[np.float32]]:
        if not hasattr(self._own, "request"):
            self._own.request = self._compiled.create_infer_request()
        return list(self._own.request.infer(list(inputs), share_inputs=True).to_tuple())
