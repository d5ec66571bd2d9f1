"""The `traplake` command."""

import sys
from collections.abc import Sequence

from traplake.cli import demo, detect, export, run, score, sql, study, train, ui  # noqa: F401  (importing registers the commands)
from traplake.cli.app import app, say
from traplake.errors import DataError, UsageError


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Expected faults end here, as one message and an exit code."""
    try:
        app(arguments, prog_name="traplake")
    except (DataError, UsageError, OSError) as error:
        say(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
