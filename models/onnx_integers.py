"""Convolutions in 8-bit integers, which x86 CPUs compute about twice as fast as floats."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from traplake.models.onnx_import import openvino

RANGES = "ranges"
"""The ONNX property that holds the range of each tensor that a convolution reads, as JSON."""
_KEPT_SHARE = 0.9999


def measure_ranges(network: bytes, inputs: Iterable[Sequence[NDArray]]) -> str:
    """The value of RANGES for a network that sees such inputs."""
    core = openvino.Core()
    model = core.read_model(network)
    tensors = {name: readers[0].input_value(0) for name, readers in _convolutions(model).items()}
    probe = core.compile_model(
        openvino.Model(list(tensors.values()), model.get_parameters()),
        "CPU",
        {"INFERENCE_PRECISION_HINT": "f32"},
    )
    seen = np.array(
        [
            [(values.min(), np.quantile(np.abs(values.flat[::7]), _KEPT_SHARE)) for values in outputs]
            for outputs in (probe(list(some)).to_tuple() for some in inputs)
        ]
    )
    tops = seen[..., 1].max(axis=0).clip(min=1e-6)
    lows = np.where(seen[..., 0].min(axis=0) < 0, -tops * 128 / 127, 0)
    return json.dumps(dict(zip(tensors, np.c_[lows, tops].round(6).tolist(), strict=True)))


def use_integers(model: Any, ranges: str) -> None:
    """Mark each convolution's input and kernel for rounding. OpenVINO then compiles it for integers."""
    folding = openvino.passes.Manager()
    folding.register_pass(openvino.passes.ConstantFolding())
    folding.run_passes(model)
    bounds = json.loads(ranges)
    for name, readers in _convolutions(model).items():
        _round(readers[0].input_value(0), bounds[name], levels=256)
        for kernel in (reader.input_value(1) for reader in readers):
            # Kernels use half of the range: without VNNI, the CPU adds pairs of products in 16 bits.
            top = 2 * np.abs(kernel.get_node().get_data()).max(axis=(1, 2, 3), keepdims=True) + 1e-9
            _round(kernel, (-top, top), levels=255)


def _convolutions(model: Any) -> dict[str, list[Any]]:
    """By the name of the tensor that they read."""
    readers = defaultdict(list)
    for node in model.get_ordered_ops():
        if node.get_type_name() == "Convolution":
            readers[min(node.input_value(0).get_names())].append(node)
    return readers


def _round(tensor: Any, ends: Sequence[Any], levels: int) -> None:
    users, bounds = tensor.get_target_inputs(), [np.asarray(end, np.float32) for end in ends]
    rounded = openvino.opset13.fake_quantize(tensor, *bounds, *bounds, levels)
    for user in users:
        user.replace_source_output(rounded.output(0))
