"""The [training] section."""

from traplake.settings.section import Section


class TrainingSettings(Section):
    """How `traplake train` fits a detector."""
