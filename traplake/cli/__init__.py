"""The `traplake` command."""

import gc
import sys
from collections.abc import Sequence

from traplake.cli import (  # noqa: F401  (importing registers the commands)
    benchmark,
    demo,
    denoise,
    detect,
    export,
    reference,
    report,
    run,
    score,
    sql,
    study,
    train,
    ui,
)
from traplake.cli.app import app, say
from traplake.errors import DataError, UsageError, is_full_disk


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Expected faults end here, as one message and an exit code."""
    # At the default threshold, the collector keeps walking the libraries' objects while they load.
    gc.set_threshold(100_000)
    try:
        app(arguments, prog_name="traplake")
    except Exception as error:
        if is_full_disk(error):
            say("error: The disk is full. Free some space and run the command again: finished work is kept.")
        elif isinstance(error, DataError | UsageError | OSError):
            say(f"error: {error}")
        else:
            raise
        sys.exit(2 if isinstance(error, UsageError) else 1)
