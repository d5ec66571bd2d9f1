"""What one step of training learns from. On a GPU machine, other processes prepare it ahead of time."""

import copy
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from traplake.models.torch_device import fastest_precision
from traplake.models.traynet import lessons
from traplake.models.traynet.lessons import Lesson
from traplake.models.traynet.network import Finder
from traplake.models.traynet.views import Source, View

VIEWS = 8


class Batch(NamedTuple):
    pixels: Tensor
    targets: Tensor
    crops: dict[int, Lesson]
    """The outliner's lessons, by the size of their crops."""


class Batches(Dataset[Batch]):
    """Batches by step. The crops are taken where `scout`, a CPU copy of the finder, proposes animals."""

    def __init__(
        self, sources: Sequence[Source], finder: Finder, seed: int, scale: int, poor_share: float
    ) -> None:
        self.sources, self.seed, self.scale, self.poor_share = sources, seed, scale, poor_share
        self.scout = copy.deepcopy(finder).cpu().eval().requires_grad_(False).share_memory()

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.seed, step])
        shares = np.array([source.share for source in self.sources], float)
        drawn = rng.choice(len(shares), self.scale * VIEWS, p=shares / shares.sum())
        views = [View(rng, self.sources[source], self.poor_share) for source in drawn]
        pixels = torch.from_numpy(np.stack([view.pixels for view in views]))
        with fastest_precision("cpu"):
            maps = torch.cat([self.scout(some) for some in pixels.split(VIEWS)])
        crops = defaultdict(list)
        for view, own in zip(views, maps.float().numpy(), strict=True):
            for lesson in lessons.outliner_lessons(rng, view, own):
                crops[len(lesson.crop)].append(lesson)
        return Batch(
            pixels,
            torch.from_numpy(np.stack([lessons.finder_targets(view) for view in views])),
            {size: Lesson(*map(torch.stack, zip(*some, strict=True))) for size, some in crops.items()},
        )
