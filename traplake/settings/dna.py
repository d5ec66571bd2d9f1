"""The [dna] section."""

from typing import Literal

from pydantic import Field

from traplake.settings.section import Locations, Section

Cleaner = Literal["pseudogenes", "blanks", "tag_jumps", "replicates", "daughters"]


class DnaSettings(Section):
    """How reads become named clusters."""

    primers: str | None = Field(
        default=None,
        description="FWD,REV as sequences or known names. Common COI primers are recognised unaided.",
    )
    target: Locations = Field(default=["Arthropoda"], description="The taxa that are counted, at any rank.")
    skip_cleaning: list[Cleaner] = Field(
        default=[], description='Any of "pseudogenes", "blanks", "tag_jumps", "replicates" and "daughters".'
    )
    genetic_code: Literal[1, 2, 3, 4, 5, 9, 11, 13, 14, 21, 24, 33] = Field(
        default=5, description="NCBI's number of the target's code; 5 is for invertebrates."
    )
    tag_jump_rate: float = Field(
        default=0.005,
        ge=0,
        le=0.2,
        description="The share of a variant's reads that may stray into other libraries.",
    )
    cluster_identity: float = Field(
        default=0.97, ge=0.9, le=1, description="Least identity to a cluster's centre."
    )
    min_reads: int | None = Field(
        default=None,
        ge=1,
        description="Target reads that a sample needs. Unset: 1% of the median sample's, at most 1,000.",
    )
