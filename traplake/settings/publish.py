"""The [publish] section."""

from typing import Literal

from pydantic import Field

from traplake.settings.section import Section


class PublishSettings(Section):
    """What exports and the report say about the study."""

    title: str | None = Field(default=None, description="The study's title; by default its folder's name.")
    creator: str | None = Field(default=None, description="The organisation that publishes the data.")
    email: str | None = Field(default=None, description="Its contact address, for GBIF.")
    licence: Literal["CC0", "CC-BY", "CC-BY-NC"] | None = Field(
        default=None, description='"CC0", "CC-BY" or "CC-BY-NC". GBIF takes no dataset without one.'
    )
    sampling_protocol: str | None = Field(
        default=None, description='How samples were taken, such as "Malaise trap".'
    )
    target_gene: str = Field(default="COI", description="The sequenced marker.")
