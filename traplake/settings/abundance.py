"""The [abundance] section."""

from traplake.settings.section import Section


class AbundanceSettings(Section):
    """How individuals are estimated."""
