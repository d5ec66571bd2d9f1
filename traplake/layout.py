"""Where things are in a study's folder. Kept free of heavy imports, since `traplake sql` starts here."""

import tomllib
from pathlib import Path
from typing import Any

from traplake.errors import DataError, UsageError

FORMAT_VERSION = 1
STUDY_FILE = "study.toml"
SNAPSHOT_FILE = "lake.duckdb"
DEFAULT_LAKE = "lake"


def read_study_file(directory: Path) -> dict[str, Any]:
    path = directory / STUDY_FILE
    if not path.is_file():
        raise UsageError(
            f"{directory} is not a study: it has no {STUDY_FILE}. Make one with `traplake init`."
        )
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DataError(
            f"{path}: {error}. Correct it and save as UTF-8; write Windows paths with / or in single quotes."
        ) from error
    version = content.get("format_version")
    if not isinstance(version, int):
        raise DataError(f"{path} has no format version. Begin it with `format_version = {FORMAT_VERSION}`.")
    if version > FORMAT_VERSION:
        raise DataError(
            f"{path} has format version {version}, and this traplake reads up to {FORMAT_VERSION}. "
            "Upgrade traplake."
        )
    return content


def lake_location(directory: Path, lake: str) -> str:
    return lake.rstrip("/") if "://" in lake else str(directory / lake)
