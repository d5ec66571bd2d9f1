"""The [publish] section."""

from traplake.settings.section import Section


class PublishSettings(Section):
    """What exports and the report say about the study."""
