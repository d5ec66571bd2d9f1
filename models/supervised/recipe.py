"""A model's size, input and training schedule, read from a TOML file."""

import math
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from traplake.errors import DataError, UsageError
from traplake.lake.files import read_bytes

RECIPES = Path(__file__).parents[1] / "recipes"
Share = Annotated[float, Field(ge=0, le=1)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Input(_Table):
    """The network sees a window, or else the tile's longer side, resized to `side_px`."""

    side_px: int = Field(ge=64, le=4096, multiple_of=32)
    window_px: int | None = Field(None, ge=32)
    channels: Literal["RGB", "BGR"] = "RGB"
    mean: tuple[float, float, float] = (123.675, 116.28, 103.53)
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (58.395, 57.12, 57.375)

    def zoom(self, height: int, width: int) -> float:
        return self.side_px / (self.window_px or max(height, width))


class Output(_Table):
    """What is kept from one pass of the network."""

    max_masks: PositiveInt
    min_score: Share


class Augmentation(_Table):
    """A colour factor is drawn evenly from 1 ± its value."""

    flip: bool
    quarter_turns: bool
    brightness: Share
    contrast: Share
    saturation: Share


class Schedule(_Table):
    start: str
    steps: PositiveInt
    batch_size: PositiveInt
    tiles_per_pass: PositiveInt
    learning_rate: PositiveFloat
    backbone_rate_factor: NonNegativeFloat
    frozen_backbone_norms: bool
    weight_decay: NonNegativeFloat
    warmup_share: Share
    warmup_factor: Share
    final_factor: Share
    max_gradient_norm: PositiveFloat | None = None
    steps_per_checkpoint: PositiveInt

    def rate(self, step: int) -> float:
        """As in Detectron2, the warm-up ends on the cosine curve, so `learning_rate` is never reached."""

        def cosine(progress: float) -> float:
            return self.final_factor + (1 - self.final_factor) * (1 + math.cos(math.pi * progress)) / 2

        progress = step / self.steps
        if progress >= self.warmup_share:
            return self.learning_rate * cosine(progress)
        rise = (cosine(self.warmup_share) - self.warmup_factor) * progress / self.warmup_share
        return self.learning_rate * (self.warmup_factor + rise)


class Recipe(_Table):
    model: str
    network: dict[str, Any]
    input: Input
    output: Output
    augmentation: Augmentation | None = None
    schedule: Schedule | None = None


def read_recipe(model: str, recipe: str) -> Recipe:
    """A shipped recipe by its name, or a user's by the path of its file."""
    shipped = {path.name.split(".")[1]: str(path) for path in sorted(RECIPES.glob(f"{model}.*.toml"))}
    if recipe not in shipped and not recipe.lower().endswith(".toml"):
        raise UsageError(f"{model} has no recipe {recipe!r}. Choose {', '.join(shipped)} or a .toml file.")
    location = shipped.get(recipe, recipe)
    try:
        content = tomllib.loads(read_bytes(location).decode("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise DataError(f"{location}: not TOML in UTF-8 ({error}).") from error
    return checked_recipe(model, content, location)


def checked_recipe(model: str, content: object, location: str) -> Recipe:
    try:
        recipe = Recipe.model_validate(content)
    except ValidationError as error:
        raise DataError(
            f"{location}: {faults_in(error)}. The recipes in {RECIPES} show every key."
        ) from error
    if recipe.model != model:
        raise UsageError(f"{location} is for {recipe.model}, not for {model}.")
    return recipe


def faults_in(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
