"""The [training] section."""

from pydantic import Field

from traplake.settings.section import Section


class TrainingSettings(Section):
    """How `traplake train` fits traynet."""

    steps: int = Field(
        default=2000, ge=1, description="Training steps, each on eight small views of the photos."
    )
    learning_rate: float = Field(default=3e-4, gt=0, le=0.1, description="The highest rate of the schedule.")
    start: str | None = Field(
        default=None, description="An ONNX file to start from, instead of the shipped weights."
    )
    seed: int = Field(default=0, ge=0, description="Another seed draws other views.")
