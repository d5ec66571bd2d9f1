"""The [abundance] section."""

from typing import Literal

from pydantic import Field

from traplake.settings.section import Section


class AbundanceSettings(Section):
    """How individuals are estimated."""

    method: Literal["auto", "model", "fourth_root", "square_root", "read_share"] = Field(
        default="auto",
        description='"auto" (best on sorted samples), "model", "fourth_root", "square_root" or "read_share".',
    )
    correct_undercount: bool = Field(
        default=True, description="Scale image counts by their error against sorted or hand-counted totals."
    )
