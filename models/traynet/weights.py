"""One ONNX file holds both networks and the threshold. Detection runs it, and training starts from it."""

import copy
import io
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from traplake.errors import DataError
from traplake.lake import files
from traplake.models.detector import DEFAULT_THRESHOLD
from traplake.models.onnx_integers import RANGES, measure_ranges
from traplake.models.traynet.batches import Batches
from traplake.models.traynet.network import Networks
from traplake.models.traynet.views import Source

_STORED = ".stored"
_BATCHES_FOR_RANGES = 20
_AXES = {
    "pixels": {0: "windows", 1: "height", 2: "width"},
    "crops": {0: "crops", 1: "size", 2: "size"},
    "prompts": {0: "crops", 2: "cells", 3: "cells"},
}


def save_weights(networks: Networks, path: Path, sources: Sequence[Source] = ()) -> None:
    """With `sources`, the ranges of values on them are stored too, and detection can use integers."""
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
    properties = {"threshold": repr(DEFAULT_THRESHOLD)}
    if sources and (inputs := list(_inputs(networks, sources))):
        properties[RANGES] = measure_ranges(model.SerializeToString(), inputs)
    _write(model, path, **properties)


def _inputs(networks: Networks, sources: Sequence[Source]) -> Iterator[list[NDArray]]:
    batches = Batches(sources, networks.finder, seed=0, scale=1, poor_share=0.25)
    for step in range(_BATCHES_FOR_RANGES):
        batch = batches[step]
        for at, lesson in enumerate(batch.crops.values()):
            views = batch.pixels[at :: len(batch.crops)]
            yield [part.numpy() for part in (views, lesson.crop, lesson.prompt)]


def store_threshold(path: Path, threshold: float) -> None:
    _write(onnx.load_from_string(path.read_bytes()), path, threshold=repr(float(threshold)))


def _write(model: onnx.ModelProto, path: Path, **properties: str) -> None:
    helper.set_model_props(model, {each.key: each.value for each in model.metadata_props} | properties)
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
