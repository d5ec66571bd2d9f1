"""Public datasets that a study can start from."""

from pathlib import Path
from typing import Any

from traplake.errors import UsageError
from traplake.sources.massid45.preset import massid45_settings

PRESETS = {"massid45": massid45_settings}


def with_preset(name: str, values: dict[str, Any], directory: Path) -> dict[str, Any]:
    """A dataset's settings, nested as in study.toml, around those that the user gave."""
    if name.lower() not in PRESETS:
        raise UsageError(f"There is no dataset called {name}. Choose from: {', '.join(PRESETS)}.")
    return PRESETS[name.lower()](values, directory)
