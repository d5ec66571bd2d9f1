"""The [benchmark] section. Its defaults are the MassID45 paper's, except for the training recipe."""

from typing import Annotated

from pydantic import Field

from traplake.settings.section import Section


class SamSettings(Section):
    """SAM 2.1, which turns boxes into masks."""

    weights: str = Field(
        default="facebook/sam2.1-hiera-large", description="A Hugging Face name, or a folder."
    )
    bfloat16: bool = Field(
        default=False, description="Faster. Used on recent GPUs and CPUs with AVX-512 BF16."
    )


class GroundingDinoSettings(Section):
    """The `grounding-dino` model."""

    weights: str = Field(
        default="IDEA-Research/grounding-dino-base", description="A Hugging Face name, or a folder."
    )
    prompt: str = Field(
        default="insect.", min_length=1, description="What to find; full stops separate phrases."
    )
    box_threshold: float = Field(
        default=0.35, ge=0, le=1, description="Only boxes that score more go to SAM."
    )


class FlorenceSettings(Section):
    """The `florence-2` model."""

    weights: str = Field(
        default="florence-community/Florence-2-large-ft", description="A Hugging Face name, or a folder."
    )
    prompt: str = Field(default="small brown yellow insects", min_length=1, description="What to find.")
    beams: int = Field(default=3, ge=1, description="Width of the beam search.")
    max_tokens: int = Field(
        default=1024, ge=8, description="Longest answer for a tile; a box takes four tokens."
    )
    max_box_share: float = Field(
        default=0.4, gt=0, le=1, description="Boxes over this share of a tile are dropped."
    )


class GeminiSettings(Section):
    """The `gemini` model, which sends tiles to Google. Its key is read from GEMINI_API_KEY."""

    model: str = Field(default="gemini-2.0-flash", description="The model's name in the Gemini API.")
    prompt: str = Field(
        default="Detect the 2d bounding boxes of the small brown insects, ants, flies, and/or gnats. "
        "Exclude loose wings, legs, and debris.",
        description="What to find.",
    )
    temperature: float = Field(default=0.5, ge=0, le=2, description="Sampling temperature.")
    max_boxes: int = Field(default=50, ge=1, description="The most objects to ask for in a tile.")
    max_box_share: float = Field(
        default=0.4, gt=0, le=1, description="Boxes over this share of a tile are dropped."
    )
    requests_per_minute: float = Field(
        default=15, gt=0, description="Your quota. Requests are spaced to keep within it."
    )


class BenchmarkSettings(Section):
    """What `traplake benchmark` compares, and how the paper's seven models run."""

    models: list[str] = Field(
        default=["watershed", "traynet"], description="Compared when no --model is given."
    )
    tile_size: int = Field(default=512, ge=32, description="Side of a tile, in pixels.")
    overlap: float = Field(
        default=0.6, gt=0, le=0.9, description="Share of a tile that its neighbour also holds."
    )
    sweep: list[Annotated[int, Field(ge=32)]] = Field(
        default=[128, 170, 256, 341, 512, 1024], description="The tile sizes that --sweep tries."
    )
    weights: dict[str, str] = Field(
        default={},
        description='Checkpoints to use without training, such as {mask-dino = "model_final_maskdino.pth"}.',
    )
    recipe: str | dict[str, str] = Field(
        default="cpu",
        description='How to train: "cpu", "paper" or a .toml file; or by model, {mask-dino = "paper"}.',
    )
    start: dict[str, str] = Field(
        default={},
        description='Checkpoints to start training from, such as {mask-rcnn = "model_final_14d201.pkl"}.',
    )
    steps: int | None = Field(default=None, ge=1, description="Training steps, in place of the recipe's.")
    swap_channels: bool = Field(
        default=True, description="Under `paper`, give BGR to released RGB weights, as the authors do."
    )
    sam: SamSettings = SamSettings()
    grounding_dino: GroundingDinoSettings = GroundingDinoSettings()
    florence_2: FlorenceSettings = FlorenceSettings()
    gemini: GeminiSettings = GeminiSettings()
