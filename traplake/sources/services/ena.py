"""The runs of an ENA accession, and their FASTQ files under names that say sample and replicate."""

import csv
import io
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from traplake.errors import DataError
from traplake.settings.downloads import READS
from traplake.sources.services.cache import RemoteFile
from traplake.sources.services.client import Client

REPORT_URL = "https://www.ebi.ac.uk/ena/portal/api/filereport"
_FIELDS = (
    *("run_accession", "study_accession", "sample_accession", "sample_alias", "library_layout", "read_count"),
    *(f"{origin}_{part}" for origin in ("submitted", "fastq") for part in ("ftp", "md5", "bytes")),
)


@dataclass(frozen=True)
class Fastq:
    path: str
    """Without a scheme."""
    md5: str
    size: int | None


@dataclass(frozen=True)
class EnaRun:
    accession: str
    study: str | None
    sample: str | None
    sample_code: str
    replicate: int | None
    read_count: int | None
    mates: tuple[Fastq, ...]
    """One file or two; none if ENA has no FASTQ for the run."""


def list_runs(client: Client, accession: str) -> list[EnaRun]:
    query = {"accession": accession, "result": "read_run", "fields": ",".join(_FIELDS), "format": "tsv"}
    # A report has no count, so one that ends early at a row's end looks whole. It is asked for twice.
    if not (runs := max((client.get(REPORT_URL, parse_report, **query) for _ in range(2)), key=len)):
        raise DataError(f"ENA has no public runs under {accession}. Check downloads.ena in study.toml.")
    return runs


def parse_report(content: bytes) -> list[EnaRun]:
    """Raises ValueError or KeyError if it is not a whole file report."""
    text = content.decode("utf-8-sig", errors="replace")
    try:
        header, *rows = [*filter(None, csv.reader(io.StringIO(text), delimiter="\t", quotechar=None))] or [[]]
    except csv.Error as error:
        raise ValueError(error) from error
    if header and "run_accession" not in header:
        raise ValueError(header)
    return [_run(dict(zip(header, row, strict=True))) for row in rows]


def _run(row: dict[str, str]) -> EnaRun:
    submitted, rewritten = _files(row, "submitted"), _files(row, "fastq")
    # ENA's rewrite of a pair may come with a third file, of reads that lost their mate.
    rewritten = [file for file in rewritten if re.search(r"_[12]\.fastq\.gz$", file.path)] or rewritten
    expected = {"PAIRED": 2, "SINGLE": 1}.get(row.get("library_layout", ""), len(rewritten))
    named = re.match(r"(.+)_Rep(\d{1,6})[._]", posixpath.basename(submitted[0].path)) if submitted else None
    # Only ENA's own names always tell the first mate from the second.
    marks = [re.findall(r"[._]R?([12])(?=[._])", posixpath.basename(file.path))[-1:] for file in submitted]
    usable = len(submitted) == expected and (expected == 1 or marks == [["1"], ["2"]])
    code = (
        named[1] if named else row.get("sample_alias") or row.get("sample_accession") or row["run_accession"]
    )
    return EnaRun(
        accession=row["run_accession"],
        study=row.get("study_accession"),
        sample=row.get("sample_accession"),
        sample_code=re.sub(r"[^\w.+-]+", "_", code).strip("._")[:120] or "unnamed",
        replicate=int(named[2]) if named else None,
        read_count=int(row["read_count"]) if row.get("read_count") else None,
        mates=tuple(submitted if usable else rewritten[:2]),
    )


def _files(row: dict[str, str], origin: str) -> list[Fastq]:
    if not row.get(f"{origin}_ftp"):
        return []
    paths, sums = row[f"{origin}_ftp"].split(";"), row[f"{origin}_md5"].lower().split(";")
    sizes = row[f"{origin}_bytes"].split(";") if row.get(f"{origin}_bytes") else [""] * len(paths)
    if not all(re.fullmatch(r"[0-9a-f]{32}", md5) for md5 in sums):
        raise ValueError(sums)
    files = [
        Fastq(p, md5, int(size) if size else None) for p, md5, size in zip(paths, sums, sizes, strict=True)
    ]
    return sorted((f for f in files if f.path.endswith((".fastq.gz", ".fq.gz"))), key=lambda file: file.path)


def library_names(runs: Sequence[EnaRun]) -> dict[EnaRun, str]:
    """`CODE_RepN`. Runs of a sample are numbered, unless their submitted names do that already."""
    by_code = defaultdict(list)
    for run in sorted(set(runs), key=lambda run: run.accession):
        by_code[run.sample_code.casefold()].append(run)
    names: dict[EnaRun, str] = {}
    for own in by_code.values():
        if len(samples := {run.sample for run in own if run.replicate is None}) > 1:
            raise DataError(
                f"ENA's samples {', '.join(sorted(map(str, samples)))} are all called {own[0].sample_code}. "
                "Take them in separate studies, by their accessions in downloads.ena."
            )
        given = [run.replicate for run in own]
        numbers = given if None not in given and len(set(given)) == len(own) else range(1, len(own) + 1)
        names |= {run: f"{run.sample_code}_Rep{number}" for run, number in zip(own, numbers, strict=True)}
    return names


def fastq_files(run: EnaRun, library: str) -> list[RemoteFile]:
    return [
        RemoteFile(
            "https://" + file.path.removeprefix("ftp://").replace("#", "%23"),
            f"{READS}/{library}.R{mate}.fastq.gz",
            f"ENA {run.study or run.accession}",
            file.size,
            file.md5,
        )
        for mate, file in enumerate(run.mates, 1)
    ]
