"""The [classifier] section."""

from typing import Literal

from pydantic import Field

from traplake.settings.section import Section


class ClassifierSettings(Section):
    """How detected animals are sorted into groups, where there are labelled masks or specimen photos."""

    enabled: bool = Field(
        default=True, description="false leaves the estimates to the DNA and the total count."
    )
    rank: Literal["class", "order", "family", "genus", "species"] = Field(
        default="order", description="The finest rank to tell apart. Groups stay higher where the labels do."
    )
    backbone: str = Field(
        default="plain",
        description='"plain", or with the train extra a network such as "vit_small_patch14_dinov2.lvd142m".',
    )
