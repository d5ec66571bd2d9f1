"""Repeats the training of the shipped weights, and resumes if it was stopped.

    python -m benchmarks.train_shipped [trays]

The first stage sees composed trays only; `trays` stops after it. The second adds the sticky cards.
"""

import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import torch

from benchmarks import train_data
from benchmarks.common import data_folder, work_folder
from traplake.models.traynet.fitting import Schedule, fit
from traplake.models.traynet.network import from_imagenet
from traplake.models.traynet.views import Example, Source
from traplake.models.traynet.weights import load_weights, save_weights
from traplake.simulate.trays import Tray

TRAYS_SCHEDULE = Schedule(4000, 1e-3, norm_steps=3200)


def examples(photos: Iterable[Tray]) -> list[Example]:
    return [Example(photo.pixels, photo.animals) for photo in photos]


def trays(seeds: range, share: float = 1) -> Source:
    sprites = train_data.cutouts(data_folder(), held_back=False)
    return Source(examples(train_data.varied_trays(sprites, seeds)), share)


def stage(name: str, start: Path | None, sources: Callable[[], list[Source]], schedule: Schedule) -> Path:
    """The weights that a stage ends with. It is trained only if they are not there yet."""
    target = work_folder("traynet") / f"{name}.onnx"
    if not target.exists():

        def log(step: int, values: dict[str, float]) -> None:
            losses = ", ".join(f"{key} {value:.3g}" for key, value in values.items())
            print(f"{name}: step {step}, {time.process_time():.0f} CPU s, {losses}", file=sys.stderr)

        torch.manual_seed(schedule.seed)
        networks = load_weights(start) if start else from_imagenet()
        fit(networks, sources(), schedule, target.with_suffix(".checkpoint"), log)
        save_weights(networks, target)
    return target


def trays_only() -> Path:
    """Weights that have seen no sticky card."""
    return stage("trays", None, lambda: [trays(range(200))], TRAYS_SCHEDULE)


if __name__ == "__main__":
    trays_only()
