"""The files of a Zenodo record."""

import re
import urllib.parse
from typing import Any

from traplake.settings.downloads import ZENODO
from traplake.sources.archives import plain_name
from traplake.sources.services.cache import RemoteFile
from traplake.sources.services.client import Client

RECORDS_URL = "https://zenodo.org/api/records"


def list_files(client: Client, record: str) -> list[RemoteFile]:
    return client.get_json(f"{RECORDS_URL}/{record}", lambda reply: parse_record(reply, record))


def parse_record(reply: Any, record: str) -> list[RemoteFile]:
    """Takes Zenodo's own form, its deposit form and InvenioRDM's. A restricted record lists no files."""
    entries = reply["files"]
    if isinstance(entries, dict):
        entries = entries.get("entries", {}).values()
    licence = reply.get("metadata", {}).get("license")
    files = []
    for entry in entries:
        name = entry.get("key") or entry["filename"]
        if not re.fullmatch(r"[0-9a-f]{32}", md5 := entry["checksum"].removeprefix("md5:").lower()):
            raise ValueError(md5)
        # A concept's number leads to its latest version, which holds the files.
        url = (
            f"{RECORDS_URL}/{int(reply.get('id', record))}/files/{urllib.parse.quote(name, safe='')}/content"
        )
        files.append(
            RemoteFile(
                url,
                f"{ZENODO}/{record}/{plain_name(name)}",
                f"Zenodo {record}",
                int(entry["size"] if "size" in entry else entry["filesize"]),
                md5,
                licence.get("id") if isinstance(licence, dict) else licence,
            )
        )
    return files
