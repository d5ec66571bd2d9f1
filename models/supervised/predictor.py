"""A checkpoint as a function from one tile to its masks."""

from dataclasses import dataclass

import torch

from traplake.errors import UsageError
from traplake.models.sliced import Sliced
from traplake.models.supervised.batches import network_input, padded
from traplake.models.supervised.checkpoints import read_checkpoint
from traplake.models.supervised.network import Network
from traplake.models.supervised.recipe import checked_recipe, read_recipe
from traplake.models.tile_model import TilePredictor
from traplake.models.torch_device import DEVICE
from traplake.vision.detections import Detections, Pixels

WINDOW_OVERLAP = 0.25


@dataclass(frozen=True)
class Predictor:
    """One pass of a network in evaluation mode."""

    network: Network

    @torch.inference_mode()
    def __call__(self, pixels: Pixels) -> Detections:
        height, width = pixels.shape[:2]
        recipe = self.network.recipe
        image = network_input(pixels, recipe.input)
        [whole] = padded([image], recipe.input)
        padded_size = (
            round(height * whole.shape[1] / image.shape[1]),
            round(width * whole.shape[2] / image.shape[2]),
        )
        scores, masks = self.network.predict(whole[None].to(DEVICE), *padded_size)
        found = Detections.from_masks(masks[:, :height, :width].cpu().numpy(), scores.cpu().numpy())
        return found[(found.areas > 0) & (found.scores >= recipe.output.min_score)]


def load_network(kind: type[Network], weights: str | None) -> Network:
    """From a file that `train` wrote, which holds its recipe, or from the authors' checkpoint."""
    if not weights:
        raise UsageError(f"{kind.name} has no weights. Download {kind.download}.")
    tensors, stored = read_checkpoint(weights)
    if stored:
        network = kind(checked_recipe(kind.name, stored, weights))
    else:
        network = kind(kind.released_recipe(read_recipe(kind.name, "paper"), tensors))
        tensors = network.from_released(tensors)
    network.load(tensors, weights)
    return network.to(DEVICE, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def load_predictor(kind: type[Network], weights: str | None) -> TilePredictor:
    network = load_network(kind, weights)
    window = network.recipe.input.window_px
    if window and not network.convolutional:
        return Sliced(Predictor(network), window, WINDOW_OVERLAP)
    return Predictor(network)
