"""Loading a published model with transformers, whole or not at all."""

from typing import Any

import torch

from traplake.errors import UsageError
from traplake.models.torch_device import DEVICE


def load_part(kind: Any, name: str, setting: str, **options: Any) -> Any:
    """`kind.from_pretrained` for a Hugging Face name or a folder, with a failure worded for the user."""
    try:
        return kind.from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"{name} could not be loaded: {str(error).splitlines()[0]} Fetch it with `hf download` "
            f"where Hugging Face can be reached, and give its folder as `{setting}` in study.toml."
        ) from error


def load_network(kind: Any, name: str, setting: str, **options: Any) -> Any:
    """A network ready to predict. transformers fills missing weights at random, so those are refused."""
    network, loaded = load_part(kind, name, setting, output_loading_info=True, dtype=torch.float32, **options)
    if missing := sorted(loaded["missing_keys"]):
        raise UsageError(
            f"{name} lacks {len(missing)} of the weights of {kind.__name__}, such as {missing[0]}. "
            f"Give a checkpoint in transformers' own format as `{setting}` in study.toml."
        )
    return network.to(DEVICE).eval()
