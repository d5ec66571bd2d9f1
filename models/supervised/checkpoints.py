"""Checkpoint files, read without running any code that they hold."""

import json
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch

from traplake.errors import DataError
from traplake.lake.files import local_copy, written_aside
from traplake.models.supervised.recipe import Recipe

Tensors = dict[str, torch.Tensor]
_RECIPE_KEY = "traplake_recipe"


def write_checkpoint(path: Path, tensors: Tensors, recipe: Recipe) -> None:
    plain = {key: tensor.cpu().contiguous() for key, tensor in tensors.items()}
    with written_aside(path) as aside:
        aside.write_bytes(safetensors.torch.save(plain, {_RECIPE_KEY: recipe.model_dump_json()}))


def read_checkpoint(location: str) -> tuple[Tensors, object | None]:
    """A file's tensors by key, and its recipe if traplake wrote it.

    Formats are told apart by content: safetensors, PyTorch's archive, or Detectron2's pickled arrays.
    """
    with local_copy(location) as path:
        with path.open("rb") as file:
            head = file.read(9)
        try:
            if head[8:] == b"{":
                return _read_safetensors(path)
            return _tensors_in(_read_archive(path) if head[:2] == b"PK" else _read_arrays(path)), None
        except Exception as error:  # A damaged pickle can raise nearly anything.
            reason = _reason(path, error)
            raise DataError(f"{location}: not a readable checkpoint. {reason}") from error


def _reason(path: Path, error: Exception) -> str:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if inner := [name for name in archive.namelist() if name.endswith(".pth")]:
                return f"Unpack it, and name one of its files, such as {inner[0]}."
    if isinstance(error, pickle.UnpicklingError) and "Weights only" in str(error):
        return "It cannot be loaded without running code from it. Save its state_dict() alone."
    return "It is cut short, or is no .pth, .pkl or .safetensors file of weights. Download it again."


def _read_safetensors(path: Path) -> tuple[Tensors, object | None]:
    with safetensors.safe_open(path, "pt") as file:
        recipe = (file.metadata() or {}).get(_RECIPE_KEY)
        return file.get_tensors(), recipe and json.loads(recipe)


class _Ignored:
    """Stands in for every class and function that a file names, other than those that make arrays."""

    def __init__(self, *arguments: object, **options: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...


def _read_archive(path: Path) -> Any:
    # Detectron2 saves the optimiser too, with OmegaConf and NumPy objects that torch.load refuses.
    foreign = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    with torch.serialization.safe_globals([(_Ignored, name) for name in foreign]):
        return torch.load(path, map_location="cpu", weights_only=True)


class _ArrayUnpickler(pickle.Unpickler):
    _ALLOWED = frozenset(
        {
            "_codecs.encode",
            "collections.OrderedDict",
            "numpy._core.multiarray._reconstruct",
            "numpy._core.numeric._frombuffer",
            "numpy.dtype",
            "numpy.ndarray",
        }
    )

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")
        return super().find_class(module, name) if f"{module}.{name}" in self._ALLOWED else _Ignored


def _read_arrays(path: Path) -> Any:
    with path.open("rb") as file:
        return _ArrayUnpickler(file, encoding="latin1").load()


def _tensors_in(content: Mapping[str, Any]) -> Tensors:
    tensors = {
        key.removeprefix("module."): torch.tensor(value) if isinstance(value, np.ndarray) else value
        for key, value in content.get("model", content).items()
        if isinstance(value, np.ndarray | torch.Tensor)
    }
    if not tensors:
        raise ValueError("no tensors")
    return tensors
