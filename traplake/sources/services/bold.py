"""BOLD v5: the records of a query, and the photos of specimens."""

import itertools
import json
import urllib.parse
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from traplake import limits
from traplake.errors import DataError, UsageError
from traplake.sources.archives import plain_name
from traplake.sources.services.cache import RemoteFile, this_month
from traplake.sources.services.client import BadReply, Client, Refused

PORTAL_URL = "https://portal.boldsystems.org/api"
PHOTOS_URL = "https://caos.boldsystems.org/api"
MOST_RECORDS = 1_000_000
"""Where the portal ends a download without saying so."""
_LONGEST_QUERY = 250
_IDS_PER_REQUEST = 500
_SUBUNITS = {"small": "320", "medium": "1024"}


@dataclass(frozen=True)
class Photo:
    process_id: str
    file: RemoteFile
    credit: str | None


def resolve(client: Client, scope: str, name: str) -> str:
    """A taxon (`tax`) or a place (`geo`) as a term of a query. A whole term, with its rank, is taken too."""
    what = {"tax": "taxon", "geo": "country"}[scope]

    def matches(reply: Any, key: str = "successful_terms") -> list[str]:
        terms = [term for found in reply[key] for term in found["matched"].split(";")]
        return [term for term in terms if term.startswith(f"{scope}:")]

    try:
        terms = client.get_json(f"{PORTAL_URL}/query/preprocessor", matches, query=f"{scope}:{name}")
    except Refused as error:
        if error.status != 400 or b'"failed_terms"' not in error.body:
            raise
        terms = matches(json.loads(error.body), "failed_terms")
    # The portal takes a name that it does not know for a specimen's ID, and calls that a success.
    if not terms:
        raise UsageError(f"BOLD knows no {what} called {name}. Check the spelling.")
    if len(terms) > 1:
        choices = ", ".join(term.removeprefix(f"{scope}:") for term in terms)
        raise UsageError(f"{name} is ambiguous in BOLD. Give the {what} as one of: {choices}.")
    return terms[0]


def records(client: Client, terms: Sequence[str], uri: str, source: str) -> tuple[RemoteFile, int]:
    """A query's records as JSON Lines, and their number. Terms of one scope are alternatives."""
    query = ";".join(terms)
    if len(query) > _LONGEST_QUERY:
        raise UsageError(f"BOLD takes queries of up to {_LONGEST_QUERY} characters. Give fewer names.")
    query_id = client.get_json(
        f"{PORTAL_URL}/query", lambda r: r["query_id"] + "", query=query, extent="full"
    )
    url = f"{PORTAL_URL}/documents/{urllib.parse.quote(query_id, safe='')}"
    count = client.get_json(url, lambda reply: int(reply["recordsTotal"]), length=1)
    if not count:
        raise DataError(f"BOLD has no public records for {query}. Check the names or the dataset's code.")
    if count > MOST_RECORDS:
        raise DataError(
            f"BOLD has {count:,} records for {query}, and sends at most {MOST_RECORDS:,}. "
            "Narrow the query, or use one of BOLD's data packages."
        )
    version, verify = this_month(f"{query} {count}"), partial(_verify_records, count)
    return RemoteFile(f"{url}/download?format=json", uri, source, version=version, verify=verify), count


def _verify_records(expected: int, path: Path) -> None:
    """The portal streams its records, so a reply that was cut looks complete."""
    count, last = 0, b""
    with path.open("rb") as file:
        for line in iter(lambda: file.readline(limits.LINE_BYTES), b""):
            if line.startswith(b"{"):
                count, last = count + 1, line
    try:
        json.loads(last)
    except (ValueError, RecursionError):
        count = max(count - 1, 0)
    if count != expected:
        raise BadReply(f"it sent {count:,} of {expected:,} records")


def list_photos(
    client: Client, process_ids: Sequence[str], size: str, folder: str, source: str
) -> list[Photo]:
    def photo(entry: dict[str, Any]) -> Photo:
        name = entry["objectid"]
        url = f"{PHOTOS_URL}/objects/{urllib.parse.quote(name, safe='')}"
        if size in _SUBUNITS:
            url += f"?subunit={_SUBUNITS[size]}{urllib.parse.quote(Path(name).suffix or '.jpg')}"
        uri, licence = f"{folder}/{size}/{plain_name(name)}", entry.get("copyright_license")
        credits = ("copyright_license_holder", "copyright_license_institution", "photographer")
        return Photo(
            entry["processid"],
            RemoteFile(url, uri, source, licence=licence, verify=_verify_photo, optional=True),
            next(filter(None, map(entry.get, credits)), None),
        )

    photos: list[Photo] = []
    for ids in map(",".join, itertools.batched(process_ids, _IDS_PER_REQUEST, strict=False)):
        # Commas stay unescaped, to keep the address below what the server takes.
        url = f"{PHOTOS_URL}/images?processids={urllib.parse.quote(ids, safe=',')}"
        photos += client.get_json(url, lambda reply: [photo(entry) for entry in reply])
    return photos


def _verify_photo(path: Path) -> None:
    try:
        with Image.open(path) as image:
            image.draft("L", (1, 1))
            image.load()
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise BadReply("it sent no whole photo") from None
