"""The study's input files as one run sees them, with digests remembered between runs."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from traplake.errors import DataError
from traplake.lake import files
from traplake.lake.store import Lake, digest_of
from traplake.study import Study

_MEMORY = "state/digests.json"


class InputFiles:
    """Files are named by `uri`: as study.toml gives them, so that keys survive a move."""

    def __init__(self, study: Study, lake: Lake, read_content: bool = True) -> None:
        self._study, self._lake, self._read_content = study, lake, read_content
        self._known: dict[str, list[str]] = lake.read_json(_MEMORY) or {}
        self._listings: dict[str, list[str]] = {}
        self._stamps: dict[str, str] = {}

    def below(self, locations: Iterable[str | None], suffixes: tuple[str, ...] = ("",)) -> list[str]:
        """The uri of every file in these folders (or files) that ends in a suffix, in any case."""
        uris = [uri for location in locations if location for uri in self._list(location)]
        return [uri for uri in dict.fromkeys(uris) if uri.lower().endswith(suffixes)]

    def stamp(self, uri: str) -> str:
        """Size and time, or ETag, from when this run first saw the file."""
        if uri not in self._stamps:
            self._list(uri)
        return self._stamps[uri]

    def digests(self, uris: Iterable[str]) -> dict[str, str]:
        """SHA-256 by uri. Only files whose stamp changed are read; for `check`, their stamps stand in."""
        stamps = {uri: self.stamp(uri) for uri in uris}
        changed = [uri for uri, stamp in stamps.items() if self._known.get(uri, [None])[0] != stamp]
        if not self._read_content:
            known = {uri: self._known[uri][1] for uri in stamps.keys() - changed}
            return stamps | known
        if changed:
            with ThreadPoolExecutor(4) as pool:
                digests = list(pool.map(self._digest, changed))
            self._known.update({uri: [stamps[uri], d] for uri, d in zip(changed, digests, strict=True)})
            self._lake.write_json(_MEMORY, self._known)
        return {uri: self._known[uri][1] for uri in stamps}

    def digest(self, uri: str) -> str:
        return self.digests([uri])[uri]

    def require_unchanged(self, uris: Iterable[str]) -> None:
        for uri in uris:
            if files.stamp_of(self._study.locate(uri)) != self.stamp(uri):
                raise DataError(f"{uri} changed while it was being read. Run again once it is complete.")

    def forget_listings(self) -> None:
        """Look at the folders afresh, after this run itself has put files there."""
        self._listings.clear()
        self._stamps.clear()

    def _digest(self, uri: str) -> str:
        try:
            return digest_of(self._study.locate(uri))
        except DataError:
            # The work on this file will say what is wrong with it, without stopping the other files.
            return "unreadable"

    def _list(self, location: str) -> list[str]:
        if location not in self._listings:
            found = files.list_files(self._study.locate(location))
            stamps = {files.join(location, name): stamp for name, stamp in found.items()}
            for uri, stamp in stamps.items():
                self._stamps.setdefault(uri, stamp)
            self._listings[location] = list(stamps)
        return self._listings[location]
