"""The [classifier] section."""

from traplake.settings.section import Section


class ClassifierSettings(Section):
    """How detected animals are sorted into groups."""
