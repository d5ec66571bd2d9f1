"""A study's inputs and settings as rows that are safe to publish."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import urlsplit

import polars as pl

from traplake.lake.tables.publish import PROVENANCE
from traplake.study import Study

_SECTIONS = {"samples", "dna", "taxonomy", "vision", "classifier", "abundance"}


def single_files(study: Study) -> list[str]:
    return [uri for _, uri in study.inputs if uri and isinstance(uri, str)]


def recorded_settings(study: Study) -> dict[str, dict[str, Any]]:
    """The settings that shape results."""
    return {
        "software": {"traplake": version("traplake")},
        **study.settings.model_dump(mode="json", include=_SECTIONS),
        "inputs": study.inputs.model_dump(mode="json"),
    }


def provenance_table(study: Study, digests: Mapping[str, str]) -> pl.DataFrame:
    rows: list[dict[str, object]] = []
    for section, settings in recorded_settings(study).items():
        for name, value in settings.items():
            for item in value if isinstance(value, list) else [value]:
                if section == "inputs" and isinstance(item, dict):
                    item = item["file"]
                if item not in (None, {}):
                    text = _last_name(item) if isinstance(item, str) else json.dumps(item)
                    digest = digests.get(item) if section == "inputs" else None
                    rows.append({"section": section, "name": name, "value": text, "digest": digest})
    return PROVENANCE.from_rows(rows).unique(PROVENANCE.key, keep="first", maintain_order=True)


def _last_name(text: str) -> str:
    """Folders above a file, and a URL's password and query, are private. Other text passes unchanged."""
    return (
        PureWindowsPath(urlsplit(text).path if "://" in text else text).name
        if set(text) & {"/", "\\"}
        else text
    )
