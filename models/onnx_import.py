"""OpenVINO, imported without its telemetry. Other modules take it from here."""

import sys

import numpy as np

# OpenVINO's model converter reports every import to its makers. OpenVINO loads without it.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402
import openvino.opset13  # noqa: E402
import openvino.passes  # noqa: E402

# The bindings set up their NumPy types on first use, and deadlock if two threads get there at once.
_ = openvino.Tensor(np.zeros(1, np.float32), shared_memory=True).data

__all__ = ["openvino"]
