"""The [taxonomy] section."""

from traplake.settings.section import Section


class TaxonomySettings(Section):
    """Checklists that add ranks to BOLD's."""
