"""The [dna] section."""

from pydantic import Field

from traplake.settings.section import Section


class DnaSettings(Section):
    """How reads become named clusters."""

    primers: str | None = Field(None, description="FWD,REV as sequences or known names.")
