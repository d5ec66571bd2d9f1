"""The [vision] section."""

from pydantic import Field

from traplake.settings.section import Section


class VisionSettings(Section):
    """How animals are found in photos."""

    detector: str | None = Field(
        default=None,
        description="A model's name, file.py:callable or a COCO file of results. "
        "Unset: the one that `traplake train` chose, else traynet.",
    )
    min_score: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="The lowest score that counts, instead of the detector's own threshold.",
    )
    px_per_mm: float | None = Field(
        default=None, gt=0, allow_inf_nan=False, description="The photos' scale, for sizes in millimetres."
    )
