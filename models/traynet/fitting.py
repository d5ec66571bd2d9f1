"""The training loop. The finder learns from views, and the outliner from crops at its proposals."""

import io
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from traplake.errors import DataError
from traplake.lake import files
from traplake.models.traynet import lessons
from traplake.models.traynet.lessons import Lesson
from traplake.models.traynet.network import Networks
from traplake.models.traynet.views import Source, View
from traplake.progress import track

_VIEWS_PER_STEP = 8
_BATCH_OF_SIZE = {48: 24, 64: 20, 96: 10, 144: 6}
_STEPS_PER_CHECKPOINT = 100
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
    """Train in place. A run that finds its checkpoint ends with the weights that an unbroken one would."""
    trainer = _Trainer(networks, sources, schedule)
    first = trainer.restore(checkpoint) if checkpoint.exists() else 0
    losses = defaultdict(list)
    for step in track(range(first, schedule.steps), "Training"):
        for name, value in trainer.learn(step):
            losses[name].append(value)
        if (done := step + 1) % _STEPS_PER_CHECKPOINT == 0 or done == schedule.steps:
            means = {name: float(np.mean(values)) for name, values in losses.items()}
            if not np.isfinite(list(means.values())).all():
                raise DataError("Training diverged. Lower `learning_rate` under [training] in study.toml.")
            trainer.save(checkpoint, done)
            log({**means, "learning_rate": schedule.rate(step)}, done)
            losses.clear()


class _Trainer:
    def __init__(self, networks: Networks, sources: Sequence[Source], schedule: Schedule) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.networks = networks.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.sources, self.schedule = sources, schedule
        groups = [
            {"params": list(networks.finder.parameters()), "pace": _FINDER_PACE},
            {"params": list(networks.outliner.parameters()), "pace": 1},
        ]
        self.optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.02, fused=True)
        self.waiting: dict[int, list[Lesson]] = {size: [] for size in _BATCH_OF_SIZE}
        # Where bfloat16 is only emulated, it is many times slower than float32.
        on_gpu = self.device.type == "cuda"
        self.halved = torch.cuda.is_bf16_supported(False) if on_gpu else torch.cpu._is_avx512_bf16_supported()

    def learn(self, step: int) -> list[tuple[str, float]]:
        rng = np.random.default_rng([self.schedule.seed, step])
        shares = np.array([source.share for source in self.sources], float)
        drawn = rng.choice(len(shares), _VIEWS_PER_STEP, p=shares / shares.sum())
        views = [View(rng, self.sources[source], self.schedule.poor_share) for source in drawn]
        self.networks.train(step < self.schedule.norm_steps)

        with self._precision():
            maps = self.networks.finder(self._stacked([view.pixels for view in views]))
        maps = maps.float()
        targets = self._stacked([lessons.finder_targets(view) for view in views])
        losses = self._backward(lessons.finder_losses(maps, targets))
        for view, own in zip(views, maps.detach().cpu().numpy(), strict=True):
            for lesson in lessons.outliner_lessons(rng, view, own):
                self.waiting[len(lesson.crop)].append(lesson)
        for size, count in _BATCH_OF_SIZE.items():
            while len(self.waiting[size]) >= count:
                batch = Lesson(*map(self._stacked, zip(*self.waiting[size][:count], strict=True)))
                del self.waiting[size][:count]
                with self._precision():
                    prompts = batch.prompt.contiguous(memory_format=torch.channels_last)
                    masks, verdicts = self.networks.outliner(batch.crop, prompts)
                losses += self._backward(lessons.outliner_losses(masks.float(), verdicts.float(), batch))

        for group in self.optimiser.param_groups:
            torch.nn.utils.clip_grad_norm_(group["params"], 3, foreach=True)
            group["lr"] = group["pace"] * self.schedule.rate(step)
        self.optimiser.step()
        self.optimiser.zero_grad()
        return losses

    def save(self, checkpoint: Path, steps: int) -> None:
        waiting = {size: [tuple(lesson) for lesson in queue] for size, queue in self.waiting.items()}
        content = io.BytesIO()
        torch.save((steps, self.networks.state_dict(), self.optimiser.state_dict(), waiting), content)
        files.write_bytes(checkpoint, content.getvalue())

    def restore(self, checkpoint: Path) -> int:
        steps, networks, optimiser, waiting = torch.load(checkpoint, "cpu", weights_only=True)
        self.networks.load_state_dict(networks)
        self.optimiser.load_state_dict(optimiser)
        self.waiting = {size: [Lesson(*parts) for parts in queue] for size, queue in waiting.items()}
        return steps

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.halved)

    def _stacked(self, parts: Sequence) -> Tensor:
        return torch.stack([torch.as_tensor(part) for part in parts]).to(self.device)

    @staticmethod
    def _backward(losses: dict[str, Tensor]) -> list[tuple[str, float]]:
        torch.stack(list(losses.values())).sum().backward()
        return [(name, loss.item()) for name, loss in losses.items()]
