"""What the training loop and the predictor ask of a network, and how weights get into one."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from torch import Tensor, nn

from traplake.errors import DataError
from traplake.models.supervised.checkpoints import Tensors
from traplake.models.supervised.recipe import Recipe

Renames = Sequence[tuple[str, str]]

MASSID45_RECORD = "model_checkpoints.zip from https://zenodo.org/records/18963816"


class Network(nn.Module, ABC):
    """Images are normalised, batched and padded to a multiple of 32."""

    name: ClassVar[str]
    download: ClassVar[str]
    """Completes "Download …"."""
    class_keys: ClassVar[str]
    """Matches the weights whose shape follows the number of classes."""
    convolutional: ClassVar[bool] = False
    """Whether what it learns on small windows holds on a whole tile."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe

    @property
    @abstractmethod
    def resnet(self) -> nn.Module: ...

    @abstractmethod
    def losses(self, images: Tensor, masks: list[Tensor]) -> dict[str, Tensor]:
        """Weighted losses, given each image's stack of true masks."""

    @abstractmethod
    def predict(self, image: Tensor, height: int, width: int) -> tuple[Tensor, Tensor]:
        """Scores and boolean masks of this size, for a batch of one."""

    def heavy_parts(self) -> list[nn.Module]:
        """The parts that can train in bfloat16. It is too coarse for those that handle coordinates."""
        return [self.resnet]

    @classmethod
    def released_recipe(cls, recipe: Recipe, released: Tensors) -> Recipe:
        """The paper's recipe, changed where only the authors' checkpoint can tell."""
        return recipe

    def from_released(self, released: Tensors) -> Tensors:
        """The authors' tensors under this network's keys."""
        return released

    def from_imagenet(self, tensors: Tensors) -> Tensors:
        """The tensors of timm's ResNet under the keys of `resnet`."""
        return tensors

    def load(self, tensors: Tensors, location: str, new_classes: bool = False) -> None:
        """Fill every weight. With `new_classes`, class heads of another size stay as they are."""
        own = self.state_dict()
        if new_classes:
            tensors = tensors | {
                key: own[key]
                for key in own.keys() & tensors.keys()
                if re.search(self.class_keys, key) and own[key].shape != tensors[key].shape
            }
        fill(self, tensors, f"{location} does not fit {self.name}")


def fill(module: nn.Module, tensors: Tensors, complaint: str) -> None:
    """Load all of a module or none of it. A layer left out on either side would go unnoticed otherwise."""
    own, given = (
        {key: value for key, value in state.items() if not key.endswith("num_batches_tracked")}
        for state in (module.state_dict(), tensors)
    )
    shared = own.keys() & given.keys()
    faults = {
        "missing": own.keys() - given.keys(),
        "unknown": given.keys() - own.keys(),
        "of another shape": {key for key in shared if own[key].shape != given[key].shape},
        "not finite": {key for key in shared if not given[key].sum().isfinite()},
    }
    if found := [f"{len(keys)} {fault}, such as {min(keys)}" for fault, keys in faults.items() if keys]:
        raise DataError(f"{complaint}. Of its weights, {'; '.join(found)}. Check the model and the recipe.")
    module.load_state_dict(given, strict=False)


def renamed(tensors: Tensors, renames: Renames) -> Tensors:
    """Apply each pattern to each key, in order. A key that ends up empty is dropped."""
    result = {}
    for key, tensor in tensors.items():
        for pattern, replacement in renames:
            key = re.sub(pattern, replacement, key)
        if key:
            result[key] = tensor
    return result
