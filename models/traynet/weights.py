"""One ONNX file holds both networks and the threshold. Detection runs it, and training starts from it."""

import copy
import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from traplake.errors import DataError
from traplake.lake import files
from traplake.models.detector import DEFAULT_THRESHOLD
from traplake.models.traynet.network import Networks

_STORED = ".stored"
_AXES = {
    "pixels": {0: "windows", 1: "height", 2: "width"},
    "crops": {0: "crops", 1: "size", 2: "size"},
    "prompts": {0: "crops", 2: "cells", 3: "cells"},
}


def save_weights(networks: Networks, path: Path, threshold: float = DEFAULT_THRESHOLD) -> None:
    blank, exported = torch.zeros(1, 48, 48, 3, dtype=torch.uint8), io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter takes a fraction of a second, and keeps PyTorch's names for the weights.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            copy.deepcopy(networks).cpu().eval(),
            (blank, blank.clone(), torch.zeros(1, 2, 12, 12)),
            exported,  # type: ignore[arg-type]
            input_names=list(_AXES),
            output_names=["maps", "masks", "verdicts"],
            dynamic_axes=_AXES,
            opset_version=17,
            dynamo=False,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,
        )
    model = onnx.load_from_string(exported.getvalue())
    del model.graph.input[len(_AXES) :]
    for tensor in model.graph.initializer:
        # Kernels are nearly all of the file, and lose nothing at half precision.
        if len(tensor.dims) > 1:
            name, halved = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(halved, name + _STORED))
            model.graph.node.insert(
                0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            )
    _write(model, path, threshold)


def store_threshold(path: Path, threshold: float) -> None:
    _write(onnx.load_from_string(path.read_bytes()), path, threshold)


def _write(model: onnx.ModelProto, path: Path, threshold: float) -> None:
    helper.set_model_props(model, {"threshold": repr(float(threshold))})
    files.write_bytes(path, model.SerializeToString())


def load_weights(path: Path) -> Networks:
    networks = Networks()
    try:
        stored = {
            tensor.name.removesuffix(_STORED): torch.tensor(numpy_helper.to_array(tensor))
            for tensor in onnx.load_from_string(path.read_bytes()).graph.initializer
        }
        networks.load_state_dict(stored)
    except Exception as error:
        raise DataError(
            f"{path} cannot be read as traynet weights. Give a file that training wrote."
        ) from error
    return networks
