"""A study's downloads: listed, announced with their size, fetched in parallel and put in place."""

import dataclasses
import fnmatch
import json
import os
import posixpath
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import httpx
import polars as pl
from rich.filesize import decimal

from traplake.errors import DataError, Problem
from traplake.lake.files import list_files, write_bytes
from traplake.lake.tables.downloads import DOWNLOADS, ENA_RUNS
from traplake.progress import track
from traplake.settings import downloads as places
from traplake.sources import archives
from traplake.sources.bold import read_records
from traplake.sources.codes import SampleCodes, listed
from traplake.sources.services import bold, cache, ena, zenodo
from traplake.sources.services.cache import RemoteFile
from traplake.sources.services.client import BadReply, Client, Refused, public
from traplake.study import Study

DYNTAXA_VARIABLE = "DYNTAXA_KEY"
DYNTAXA_URL = "https://api.artdatabanken.se/taxonservice/v1/darwincore/download"
NCBI_URL = "https://ftp.ncbi.nlm.nih.gov/pub/taxonomy/taxdump.tar.gz"
_THREADS = 6
_MOST_OUTAGES = 20
"""Photos that may fail before the service is taken to be down."""
_UNPACKED = ".unpacked"
_PLACED = f"{places.FOLDER}/.placed.json"


def web_file(url: str, folder: str) -> RemoteFile:
    """Any address. With no checksum to go by, a packed file is at least tested."""
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise DataError(f"An address cannot be read ({error}). Correct it.") from None
    if address.scheme not in ("http", "https") or not address.host:
        raise DataError(f"{public(url)} is no web address. Give one that starts with https://.")
    name = archives.plain_name(posixpath.basename(address.path.removesuffix("/content")) or "index")
    return RemoteFile(
        url, f"{folder}/{name}", address.host, version=cache.this_month(url), verify=_verify_packing
    )


def _verify_packing(path: Path) -> None:
    if not archives.is_whole(path):
        raise BadReply("the packed file is cut short or damaged")


def _final_uri(file: RemoteFile) -> str:
    return archives.without_suffix(file.uri) if file.uri.startswith(places.ZENODO) else file.uri


class StudyFiles:
    """Asks the services what they hold when it is made; `fetch` then downloads it."""

    def __init__(self, client: Client, study: Study, say: Callable[[str], None]) -> None:
        self._client, self._study, self._say = client, study, say
        self._settings = study.settings.downloads
        self._wanted = SampleCodes(self._settings.samples)
        self._rows: list[dict[str, object]] = []
        self._have: dict[str, list[Path]] = defaultdict(list)
        for folder in map(study.locate, self._settings.have):
            for name in list_files(folder):
                self._have[Path(folder, name).name].append(Path(folder, name))
        placed = study.directory / _PLACED
        self._placed: set[str] = set(json.loads(placed.read_bytes()) if placed.exists() else ())
        self.problems: list[Problem] = []
        self.runs = ENA_RUNS.empty()
        self.files = [
            *self._reads(),
            *self._records(),
            *self._zenodo_files(),
            *(web_file(url, places.FILES) for url in self._settings.urls),
            *map(self._checklist, self._settings.checklists),
        ]
        self._announce(self.files)

    def fetch(self) -> pl.DataFrame:
        """Put every file in the study, remove those no longer wanted, and return the `downloads` table."""
        self._fetch_all(self.files)
        lists = [self._photos(code) for code in self._settings.bold if self._settings.bold_photos != "none"]
        self._remove_others({*lists, *(str(row["uri"]) for row in self._rows)})
        return DOWNLOADS.from_rows(self._rows)

    def _reads(self) -> list[RemoteFile]:
        runs = [run for accession in self._settings.ena for run in ena.list_runs(self._client, accession)]
        taken = [run for run in runs if self._wanted.match(run.sample_code)]
        if runs and not taken:
            codes = listed(sorted({run.sample_code for run in runs}))
            raise DataError(f"None of downloads.samples is among ENA's samples: {codes}. Correct study.toml.")
        if runs and (lacking := self._wanted.codes - {self._wanted.match(run.sample_code) for run in taken}):
            self.problems.append(Problem("warning", f"ENA has no runs of {listed(sorted(lacking))}."))
        if bare := [run.accession for run in taken if not run.mates]:
            self.problems.append(Problem("warning", f"ENA has no FASTQ files for {listed(bare)}."))
        names = ena.library_names([run for run in taken if run.mates])
        rows = [
            (r.accession, r.study, r.sample, r.sample_code, name, r.read_count) for r, name in names.items()
        ]
        self.runs = pl.DataFrame(rows, ENA_RUNS.schema, orient="row")
        return [file for run, name in names.items() for file in ena.fastq_files(run, name)]

    def _records(self) -> Iterable[RemoteFile]:
        for code in self._settings.bold:
            term, uri = f"recordsetcode:code:{code}", places.bold_files(code)[0]
            file, count = bold.records(self._client, [term], uri, f"BOLD {code}")
            self._say(f"BOLD {code}: {count:,} records.")
            yield file

    def _zenodo_files(self) -> Iterable[RemoteFile]:
        patterns = [pattern.lower() for pattern in self._settings.zenodo_files]
        for record in self._settings.zenodo:
            files = {posixpath.basename(file.uri): file for file in zenodo.list_files(self._client, record)}
            taken = [name for name in files if any(fnmatch.fnmatchcase(name.lower(), p) for p in patterns)]
            if not taken:
                held = f"It holds {listed(files, 30)}" if files else "It lists none, and may be restricted"
                raise DataError(f"No file of Zenodo record {record} matches downloads.zenodo_files. {held}.")
            if others := [name for name in files if name not in taken]:
                message = (
                    f"Zenodo record {record} also holds {listed(others, 30)}; see downloads.zenodo_files."
                )
                self.problems.append(Problem("note", message))
            yield from (files[name] for name in taken)

    def _checklist(self, name: str) -> RemoteFile:
        uri = places.CHECKLISTS[name]
        if name == "ncbi":
            md5 = self._client.get(f"{NCBI_URL}.md5", lambda reply: bytes.fromhex(reply[:32].decode()).hex())
            return RemoteFile(NCBI_URL, uri, "NCBI", md5=md5, verify=_verify_packing)
        key = os.environ.get(DYNTAXA_VARIABLE, "").strip()
        header = {"Ocp-Apim-Subscription-Key": key}
        file = dataclasses.replace(web_file(DYNTAXA_URL, ""), uri=uri, source="Dyntaxa", key=header)
        if not (key.isascii() and key.isprintable() and key) and not self._is_at_hand(file):
            raise DataError(
                f"Dyntaxa needs a key, free from api-portal.artdatabanken.se. Put it in {DYNTAXA_VARIABLE}, "
                "or remove dyntaxa from downloads.checklists."
            )
        return file

    def _photos(self, code: str) -> str:
        """Fetch a dataset's photos, and list them in the columns that BOLD v4 used for that."""
        records, listing = places.bold_files(code)
        ids = [
            process_id
            for batch in read_records(self._study.locate(records), ("process_id", "sample_code"))
            for process_id, field_id in batch.drop_nulls("process_id").iter_rows()
            if not self._settings.samples or self._wanted.match(field_id or "")
        ]
        size, folder = self._settings.bold_photos, f"{places.SPECIMENS}/{code}"
        photos = bold.list_photos(self._client, sorted(set(ids)), size, folder, f"BOLD {code} photos")
        self._announce([photo.file for photo in photos])
        fetched = self._fetch_all([photo.file for photo in photos])
        rows = [
            (p.process_id, posixpath.relpath(p.file.uri, places.SPECIMENS), p.file.licence, p.credit)
            for p in photos
            if p.file.uri in fetched
        ]
        columns = dict.fromkeys(
            ("processid", "image_urls", "copyright_licenses", "copyright_holders"), pl.String
        )
        table = pl.DataFrame(rows, columns, orient="row").select(pl.all().str.replace_all(r"[\s|]+", " "))
        write_bytes(self._study.locate(listing), table.sort(*columns).write_csv(separator="\t").encode())
        return listing

    def _announce(self, files: Sequence[RemoteFile]) -> None:
        for source in dict.fromkeys(file.source for file in files):
            own = [file for file in files if file.source == source]
            missing = [file for file in own if not self._is_at_hand(file)]
            size = decimal(sum(file.size or 0 for file in missing))
            size = f", {size}" if missing and all(file.size is not None for file in missing) else ""
            self._say(f"{source}: {len(missing):,} of {len(own):,} files to download{size}.")

    def _is_at_hand(self, file: RemoteFile) -> bool:
        return file.cached.exists() or self._target(file).exists() or bool(self._candidates(file))

    def _candidates(self, file: RemoteFile) -> list[Path]:
        names = {posixpath.basename(file.uri), posixpath.basename(file.url)} if file.md5 else ()
        return [path for name in names for path in self._have.get(name, [])]

    def _target(self, file: RemoteFile) -> Path:
        return self._study.directory / _final_uri(file)

    def _fetch_all(self, files: Sequence[RemoteFile]) -> set[str]:
        """Returns the uris that are in place. The first failure ends the others' work, which is kept."""
        by_target: dict[str, RemoteFile] = {}
        for file in files:
            if (other := by_target.setdefault(_final_uri(file).casefold(), file)).url != file.url:
                raise DataError(
                    f"{public(other.url)} and {public(file.url)} have one name. Take one of them."
                )
        self._note_placed(map(_final_uri, files))
        fetched, faults, outages = set(), [], 0
        with ThreadPoolExecutor(_THREADS) as pool:
            futures = {pool.submit(self._put, file): file for file in by_target.values()}
            try:
                for future in track(as_completed(futures), "Downloading", len(futures)):
                    error, file = future.exception(), futures[future]
                    if file.optional and isinstance(error, DataError) and outages < _MOST_OUTAGES:
                        outages += not (isinstance(error, Refused) and error.status == 404)
                        faults.append(str(error))
                    else:
                        self._rows.append(future.result())
                        fetched.add(file.uri)
            except BaseException:
                self._client.stopped.set()
                pool.shutdown(cancel_futures=True)
                raise
        if faults:
            message = f"{len(faults):,} photo(s) are left out; `traplake download` tries again. {min(faults)}"
            self.problems.append(Problem("warning", message))
        return fetched

    def _put(self, file: RemoteFile) -> dict[str, object]:
        target = self._target(file)
        if _final_uri(file) == file.uri:
            if not cache.is_copy(target, file):
                cache.place(self._obtain(file), target)
        elif not ((marker := target / _UNPACKED).exists() and marker.read_text() == file.md5):
            archives.unpack(self._obtain(file), target, posixpath.basename(file.uri))
            marker.write_text(str(file.md5))
        return {
            "uri": _final_uri(file),
            "source": file.source,
            "url": public(file.url),
            "size_bytes": file.size or target.stat().st_size,
            "md5": file.md5 or cache.md5_of(target),
            "licence": file.licence,
        }

    def _obtain(self, file: RemoteFile) -> Path:
        own = (path for path in self._candidates(file) if cache.is_copy(path, file))
        return next(own, None) or cache.fetch(self._client, file)

    def _note_placed(self, uris: Iterable[str]) -> None:
        """Written before the files are, so that those of an interrupted run are known too."""
        self._placed |= set(uris)
        write_bytes(self._study.directory / _PLACED, json.dumps(sorted(self._placed)).encode())

    def _remove_others(self, kept: set[str]) -> None:
        """Reads of a sample that is no longer taken would otherwise stay among the inputs."""
        folder = (self._study.directory / places.FOLDER).resolve()
        for path in (self._study.directory / uri for uri in self._placed - kept):
            if not path.resolve().parent.is_relative_to(folder):
                continue
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
        self._placed = set()
        self._note_placed(kept)
