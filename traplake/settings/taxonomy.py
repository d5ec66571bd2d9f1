"""The [taxonomy] section."""

from pydantic import Field

from traplake.settings.section import Section

# fmt: off
_SMALL_MOTHS = [
    "Adeloidea", "Choreutoidea", "Gelechioidea", "Gracillarioidea", "Micropterigoidea", "Nepticuloidea",
    "Pterophoroidea", "Pyraloidea", "Schreckensteinioidea", "Tineoidea", "Tischerioidea", "Tortricoidea",
    "Urodoidea", "Yponomeutoidea",
]
# fmt: on


class TaxonomySettings(Section):
    """Where the ranks between order and family come from. Without a checklist, `taxa` has BOLD's ranks."""

    dyntaxa: str | None = Field(
        default=None, description="Dyntaxa, or another checklist, as a Darwin Core archive."
    )
    ncbi: str | None = Field(
        default=None, description="NCBI's taxdump, packed or as a folder; corrects Dyntaxa."
    )
    microlepidoptera: list[str] = Field(
        default=_SMALL_MOTHS,
        description="The superfamilies of this informal group: a stand-in, not MassID45's list.",
    )
