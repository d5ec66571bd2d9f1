"""ResNets, whose weights timm and Detectron2 name differently."""

import huggingface_hub
import torch

from traplake.errors import UsageError
from traplake.models.supervised.checkpoints import Tensors, read_checkpoint
from traplake.models.supervised.network import Renames
from traplake.models.supervised.recipe import Input

TO_DETECTRON: Renames = [
    (r"^(conv1|bn1)", r"stem.\1"),
    *((rf"^layer{stage}\.", f"res{stage + 1}.") for stage in range(1, 5)),
    (r"\.bn(\d)", r".conv\1.norm"),
    (r"downsample\.0", "shortcut"),
    (r"downsample\.1", "shortcut.norm"),
]
FROM_DETECTRON: Renames = [
    (r"^(backbone\..*)shortcut\.norm", r"\1downsample.1"),
    (r"^(backbone\..*)shortcut", r"\1downsample.0"),
    (r"^(backbone\..*)conv(\d)\.norm", r"\1bn\2"),
    *((rf"^backbone\.res{stage + 1}\.", f"backbone.layer{stage}.") for stage in range(1, 5)),
    (r"^backbone\.stem\.", "backbone."),
]


def imagenet_weights(repository: str, view: Input) -> Tensors:
    """A ResNet from Hugging Face, without its classifier, and with its first layer suited to this input."""
    try:
        path = huggingface_hub.hf_hub_download(repository, "model.safetensors")
    except (OSError, ValueError) as error:
        raise UsageError(
            f"{repository} cannot be downloaded from Hugging Face. Check the name and the connection, "
            "or start from a checkpoint on disk."
        ) from error
    tensors = {key: value for key, value in read_checkpoint(path)[0].items() if not key.startswith("fc.")}
    if (first := tensors.get("conv1.weight")) is not None:
        first = first / torch.tensor(Input.model_fields["std"].default)[:, None, None]
        first = first.flip(1) if view.channels == "BGR" else first
        tensors["conv1.weight"] = first * torch.tensor(view.std)[:, None, None]
    return tensors
