"""The [downloads] section."""

from traplake.settings.section import Section


class DownloadSettings(Section):
    """Public data that a run fetches."""
