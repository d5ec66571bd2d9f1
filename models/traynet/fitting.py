"""The training loop. The finder learns from views, and the outliner from crops at its proposals."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from traplake.errors import DataError
from traplake.lake import files
from traplake.lake.executor import core_count
from traplake.models.torch_device import DEVICE, fastest_precision
from traplake.models.traynet import lessons
from traplake.models.traynet.batches import Batch, Batches
from traplake.models.traynet.lessons import Lesson
from traplake.models.traynet.network import Networks
from traplake.models.traynet.views import Source
from traplake.progress import track

_BATCH_OF_SIZE = {48: 24, 64: 20, 96: 10, 144: 6}
_STEPS_PER_CHECKPOINT = 100
_MOST_WORKERS_PER_SCALE = 3
_FINDER_PACE = 2.5
"""The finder is small, and bears a higher learning rate."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    seed: int = 0
    norm_steps: int = 0
    """Batch norms learn their statistics for this many steps: needed only when starting from ImageNet."""
    poor_share: float = 0.25
    """How often a view is as small or as faint as a poorer camera would make it."""
    scale: int = 1
    """Each step learns from this many times the usual views and crops. On a GPU that costs little."""

    def rate(self, step: int) -> float:
        """A short rise, a plateau, then a straight fall to nothing."""
        done = (step + 0.5) / self.steps
        return self.learning_rate * min(done / 0.04, 1, (1 - done) / 0.7)


def fit(
    networks: Networks,
    sources: Sequence[Source],
    schedule: Schedule,
    checkpoint: Path,
    log: Callable[[Mapping[str, float], int], None],
) -> None:
    """Train in place. On a CPU, a run that finds its checkpoint ends as an unbroken one would."""
    trainer = _Trainer(networks, schedule)
    steps = range(trainer.restore(checkpoint) if checkpoint.exists() else 0, schedule.steps)
    batches = Batches(sources, networks.finder, schedule.seed, schedule.scale, schedule.poor_share)
    losses = defaultdict(list)
    for step, batch in zip(track(steps, "Training"), _loader(batches, steps), strict=True):
        for name, value in trainer.learn(step, batch):
            losses[name].append(value)
        # Workers run far ahead, so a scout that is a few steps old costs them nothing.
        if DEVICE == "cpu" or step % 10 == 0:
            batches.scout.load_state_dict(networks.finder.state_dict())
        if (done := step + 1) % _STEPS_PER_CHECKPOINT == 0 or done == schedule.steps:
            means = {name: torch.stack(values).mean().item() for name, values in losses.items()}
            if not np.isfinite(list(means.values())).all():
                raise DataError("Training diverged. Lower `learning_rate` under [training] in study.toml.")
            trainer.save(checkpoint, done)
            log({**means, "learning_rate": schedule.rate(step)}, done)
            losses.clear()


def _loader(batches: Batches, steps: range) -> DataLoader[Batch]:
    """One core cannot feed a GPU. Without one, the cores are better spent on the networks."""
    workers = 0 if DEVICE == "cpu" else min(core_count() - 1, _MOST_WORKERS_PER_SCALE * batches.scale)
    return DataLoader(
        batches, None, sampler=steps, num_workers=workers, pin_memory=workers > 0, worker_init_fn=_one_thread
    )


def _one_thread(_worker: int) -> None:
    cv2.setNumThreads(0)


class _Trainer:
    def __init__(self, networks: Networks, schedule: Schedule) -> None:
        self.networks = networks.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.schedule = schedule
        groups = [
            {"params": list(networks.finder.parameters()), "pace": _FINDER_PACE},
            {"params": list(networks.outliner.parameters()), "pace": 1},
        ]
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.02, fused=True)
        self.waiting: dict[int, Lesson] = {}

    def learn(self, step: int, batch: Batch) -> list[tuple[str, Tensor]]:
        self.networks.train(step < self.schedule.norm_steps)
        pixels, targets = _on_device(batch[:2])
        with fastest_precision(DEVICE):
            maps = self.networks.finder(pixels)
        losses = _backward(lessons.finder_losses(maps.float(), targets))
        for crops in self._full_batches(batch.crops):
            with fastest_precision(DEVICE):
                prompts = crops.prompt.contiguous(memory_format=torch.channels_last)
                masks, verdicts = self.networks.outliner(crops.crop, prompts)
            losses += _backward(lessons.outliner_losses(masks.float(), verdicts.float(), crops))

        for group in self.optimiser.param_groups:
            torch.nn.utils.clip_grad_norm_(group["params"], 3, foreach=True)
            group["lr"] = group["pace"] * self.schedule.rate(step)
        self.optimiser.step()
        self.optimiser.zero_grad()
        return losses

    def _full_batches(self, arriving: Mapping[int, Lesson]) -> Iterator[Lesson]:
        """Crops wait until there are enough of one size, since every new shape of batch is slow at first."""
        for size, lesson in arriving.items():
            parts = _on_device(lesson)
            if size in self.waiting:
                parts = [torch.cat(pair) for pair in zip(self.waiting[size], parts, strict=True)]
            count = self.schedule.scale * _BATCH_OF_SIZE[size]
            while len(parts[0]) >= count:
                yield Lesson(*(part[:count] for part in parts))
                parts = [part[count:] for part in parts]
            self.waiting[size] = Lesson(*parts)

    def save(self, checkpoint: Path, steps: int) -> None:
        waiting = {size: tuple(lesson) for size, lesson in self.waiting.items()}
        content = io.BytesIO()
        torch.save((steps, self.networks.state_dict(), self.optimiser.state_dict(), waiting), content)
        files.write_bytes(checkpoint, content.getvalue())

    def restore(self, checkpoint: Path) -> int:
        steps, networks, optimiser, waiting = torch.load(checkpoint, DEVICE, weights_only=True)
        self.networks.load_state_dict(networks)
        self.optimiser.load_state_dict(optimiser)
        self.waiting = {size: Lesson(*parts) for size, parts in waiting.items()}
        return steps


def _on_device(tensors: Sequence[Tensor]) -> list[Tensor]:
    return [tensor.to(DEVICE, non_blocking=True) for tensor in tensors]


def _backward(losses: dict[str, Tensor]) -> list[tuple[str, Tensor]]:
    torch.stack(list(losses.values())).sum().backward()
    return [(name, loss.detach()) for name, loss in losses.items()]
