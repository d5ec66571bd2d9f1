"""One training loop for the three supervised models. An interrupted run resumes where it last saved."""

import math
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor, nn

from traplake.errors import DataError, UsageError
from traplake.lake.files import PARTIAL_SUFFIX, written_aside
from traplake.models.supervised.batches import Examples
from traplake.models.supervised.checkpoints import read_checkpoint, write_checkpoint
from traplake.models.supervised.network import Network, fill
from traplake.models.supervised.recipe import Recipe, Schedule, checked_recipe, read_recipe
from traplake.models.supervised.resnet import imagenet_weights
from traplake.models.tile_model import Trained, Training
from traplake.models.torch_device import DEVICE, has_fast_bfloat16
from traplake.progress import track

WEIGHTS = "weights.safetensors"
PROGRESS = "progress.pt"
LOGGED_POINTS = 100
_UNDECAYED = (nn.BatchNorm2d, nn.GroupNorm, nn.LayerNorm, nn.Embedding)


def train(kind: type[Network], training: Training) -> Trained:
    recipe = read_recipe(kind.name, training.recipe)
    if not (recipe.schedule and recipe.augmentation):
        raise DataError(f"{training.recipe}: a recipe for training needs [schedule] and [augmentation].")
    if not len(training.tiles):
        raise DataError(f"There are no tiles to train {kind.name} on. Add annotated photos to the study.")
    asked = {"steps": training.steps, "start": training.start}
    schedule = recipe.schedule.model_copy(update={key: value for key, value in asked.items() if value})
    examples = Examples(training.tiles, recipe.input, recipe.augmentation, training.seed)
    recipe = recipe.model_copy(update={"schedule": schedule})
    weights = training.folder / WEIGHTS
    if not (weights.exists() and read_checkpoint(str(weights))[1] == recipe.model_dump(mode="json")):
        torch.manual_seed(training.seed)
        network = kind(recipe)
        _fit(network, schedule, examples, training)
        write_checkpoint(weights, network.state_dict(), recipe)
    for leftover in [training.folder / PROGRESS, *training.folder.glob(f".*{PARTIAL_SUFFIX}")]:
        leftover.unlink(missing_ok=True)
    return Trained(weights, _parameters(recipe, schedule) | {"seed": training.seed})


def _fit(network: Network, schedule: Schedule, examples: Examples, training: Training) -> None:
    network.to(DEVICE, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    if schedule.frozen_backbone_norms:
        for module in network.resnet.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval().requires_grad_(False)
    if has_fast_bfloat16(DEVICE):
        for part in network.heavy_parts():
            part.forward = _in_bfloat16(part.forward)  # type: ignore[method-assign]
    optimiser = make_optimiser(network, schedule)
    progress, recipe = training.folder / PROGRESS, network.recipe.model_dump_json()
    saved = torch.load(progress, DEVICE, weights_only=True) if progress.exists() else {}
    if saved.get("recipe") == recipe:
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        first = saved["step"]
    else:
        _start(network, schedule.start)
        first = 0
    del saved

    def passes(step: int) -> list[tuple[Tensor, list[Tensor]]]:
        numbers, each = (
            range(step * schedule.batch_size, (step + 1) * schedule.batch_size),
            schedule.tiles_per_pass,
        )
        return [examples.batch(numbers[at : at + each]) for at in range(0, len(numbers), each)]

    recent: list[dict[str, float]] = []
    with ThreadPoolExecutor(1) as loader:
        coming = loader.submit(passes, first)
        for step in track(range(first, schedule.steps), f"Training {network.name}"):
            batch, coming = coming.result(), loader.submit(passes, step + 1)
            torch.manual_seed(training.seed * schedule.steps + step)
            try:
                recent.append(_step(network, optimiser, schedule, step, batch))
            except FloatingPointError as error:
                raise UsageError(
                    f"{network.name} diverged at step {step + 1}. Lower the recipe's learning_rate."
                ) from error
            done = step + 1
            if done % math.ceil(schedule.steps / LOGGED_POINTS) == 0 or done == schedule.steps:
                means = {name: sum(losses[name] for losses in recent) / len(recent) for name in recent[0]}
                training.log(
                    done, {"loss": sum(means.values()), **means, "learning_rate": schedule.rate(step)}
                )
                recent.clear()
            if done % schedule.steps_per_checkpoint == 0 and done < schedule.steps:
                state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
                with written_aside(progress) as aside:
                    torch.save({"recipe": recipe, "step": done, **state}, aside)


def _step(
    network: Network,
    optimiser: torch.optim.Optimizer,
    schedule: Schedule,
    step: int,
    batch: list[tuple[Tensor, list[Tensor]]],
) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for images, masks in batch:
        share = len(images) / schedule.batch_size
        images = images.to(DEVICE, memory_format=torch.channels_last)
        losses = network.losses(images, [stack.to(DEVICE) for stack in masks])
        (share * torch.stack(list(losses.values())).sum()).backward()
        for name, loss in losses.items():
            totals[name] += share * loss.item()
    norm = nn.utils.get_total_norm([p.grad for p in network.parameters() if p.grad is not None])
    if not norm.isfinite():
        raise FloatingPointError
    if schedule.max_gradient_norm:
        nn.utils.clip_grads_with_norm_(network.parameters(), schedule.max_gradient_norm, norm)
    for group in optimiser.param_groups:
        group["lr"] = schedule.rate(step) * group["rate_factor"]
    optimiser.step()
    optimiser.zero_grad()
    return totals


def make_optimiser(network: Network, schedule: Schedule) -> torch.optim.AdamW:
    """AdamW with the backbone at its own rate, and no decay on norms and embeddings."""
    backbone = set(network.resnet.modules())
    groups: dict[tuple[float, float], list[torch.Tensor]] = defaultdict(list)
    for module in network.modules():
        factor = schedule.backbone_rate_factor if module in backbone else 1.0
        decay = 0.0 if isinstance(module, _UNDECAYED) else schedule.weight_decay
        groups[factor, decay] += [
            weight for weight in module.parameters(recurse=False) if weight.requires_grad
        ]
    return torch.optim.AdamW(
        [
            {"params": weights, "rate_factor": factor, "weight_decay": decay}
            for (factor, decay), weights in groups.items()
            if weights
        ],
        fused=True,
    )


def _start(network: Network, start: str) -> None:
    if start.startswith(("http://", "https://")):
        raise UsageError(
            f"This recipe for {network.name} starts from {start}. Download it and give its path as `start`, "
            "or give timm/resnet50.a1_in1k to start from ImageNet alone."
        )
    if start.startswith("timm/"):
        tensors = network.from_imagenet(imagenet_weights(start, network.recipe.input))
        fill(network.resnet, tensors, f"{start} is not the ResNet of this recipe")
    elif start != "random":
        tensors, stored = read_checkpoint(start)
        if stored:
            checked_recipe(network.name, stored, start)
        network.load(tensors if stored else network.from_released(tensors), start, new_classes=True)


def _in_bfloat16(forward: Callable[..., Any]) -> Callable[..., Any]:
    def widened(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: widened(item) for key, item in value.items()}
        return value.float() if isinstance(value, Tensor) else type(value)(map(widened, value))

    def run(*arguments: Any) -> Any:
        with torch.autocast(DEVICE, torch.bfloat16):
            return widened(forward(*arguments))

    return run


def _parameters(recipe: Recipe, schedule: Schedule) -> dict[str, object]:
    tables = recipe.model_dump(exclude={"model", "schedule"}, exclude_none=True)
    flat = {f"{table}.{key}": value for table, values in tables.items() for key, value in values.items()}
    return flat | schedule.model_dump(exclude_none=True)
