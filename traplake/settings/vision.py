"""The [vision] section."""

from traplake.settings.section import Section


class VisionSettings(Section):
    """How animals are found in photos."""
