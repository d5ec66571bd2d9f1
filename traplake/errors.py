"""Faults that a user can mend. The CLI prints them without a traceback."""

from dataclasses import dataclass
from typing import Literal

_FULL_DISK = ("No space left on device", "quota exceeded", "not enough space on the disk", "disk is full")


class DataError(Exception):
    """Bad input (exit 1). The message names the file, the place and the remedy."""


class UsageError(Exception):
    """A request that cannot be met as given (exit 2), such as an unknown model or a missing extra."""


def is_full_disk(error: BaseException | None) -> bool:
    """Polars, DuckDB and SQLite each raise their own class for it, and others wrap those."""
    if error is None:
        return False
    return any(words in str(error) for words in _FULL_DISK) or is_full_disk(error.__cause__)


@dataclass(frozen=True)
class Problem:
    """Something wrong in the inputs that does not stop the other samples.

    An error makes the run exit 1. A warning leaves results usable; a note only informs.
    """

    severity: Literal["error", "warning", "note"]
    message: str
    sample_code: str | None = None
