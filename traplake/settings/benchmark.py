"""The [benchmark] section."""

from traplake.settings.section import Section


class BenchmarkSettings(Section):
    """What `traplake benchmark` compares."""
