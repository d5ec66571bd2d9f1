"""A reference library for a study, from BOLD or from any address."""

import dataclasses
import gzip
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path

import tomlkit

from traplake.errors import DataError
from traplake.lake.files import write_bytes, written_aside
from traplake.layout import STUDY_FILE
from traplake.sources.archives import plain_name
from traplake.sources.bold import read_barcodes
from traplake.sources.references import read_reference
from traplake.sources.services import bold, cache
from traplake.sources.services.client import Client
from traplake.sources.services.study_files import web_file

FOLDER = "references"


def from_bold(
    directory: Path, taxa: Sequence[str], countries: Sequence[str], say: Callable[[str], None]
) -> str:
    """Keep the COI barcodes of any of these taxa in any of these countries. Returns the file's uri."""
    uri = f"{FOLDER}/{plain_name('_'.join(['BOLD', *taxa, *countries]).replace(' ', '_'))}.tsv.gz"
    with Client() as client:
        terms = [bold.resolve(client, "tax", name) for name in taxa]
        terms += [bold.resolve(client, "geo", name) for name in countries]
        file, count = bold.records(client, terms, uri, "BOLD")
        say(f"BOLD has {count:,} records for {';'.join(terms)}.")
        records = cache.fetch(client, file)
    kept = 0
    with written_aside(directory / uri) as path, path.open("wb") as raw:
        # No name or time in the header, so that the same records have the same digest.
        with gzip.GzipFile("", "wb", 3, raw, mtime=0) as output:
            for batch in read_barcodes(str(records)):
                if len(batch):
                    table = batch.drop("specimen_id").rename({"process_id": "processid", "sequence": "nuc"})
                    output.write(table.write_csv(separator="\t", include_header=not kept).encode())
                    kept += len(batch)
        if not kept:
            raise DataError(f"None of BOLD's {count:,} records has a COI barcode. Widen the query.")
    say(f"{kept:,} have a COI barcode.")
    return uri


def from_url(directory: Path, url: str) -> str:
    """Always fetched afresh, and kept only if it reads as a reference. Returns the file's uri."""
    file = dataclasses.replace(web_file(url, FOLDER), version=uuid.uuid4().hex)
    target = directory / file.uri
    trial = target.with_name(f".new.{target.name}")
    try:
        with Client() as client:
            cache.place(cache.fetch(client, file), trial)
        for _ in read_reference(str(trial)):
            pass
        trial.replace(target)
    except DataError as error:
        raise DataError(str(error).replace(str(trial), target.name)) from error
    finally:
        trial.unlink(missing_ok=True)
        file.cached.unlink(missing_ok=True)
    return file.uri


def use_reference(directory: Path, uri: str) -> None:
    """Set it in study.toml, whose comments stay."""
    path = directory / STUDY_FILE
    settings = tomlkit.parse(path.read_text("utf-8-sig"))
    inputs = settings.setdefault("inputs", tomlkit.table())
    inputs["reference"] = uri
    # Those names belong to the ids of the reference that this one replaces.
    inputs.pop("reference_taxa", None)
    write_bytes(path, tomlkit.dumps(settings).encode())
