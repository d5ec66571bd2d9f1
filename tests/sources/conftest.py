import gzip
import hashlib
import io
import json
import zipfile

import polars as pl
import pytest
from PIL import Image

from tests.sources.services import serving
from traplake.simulate.bold import bcdm_records
from traplake.simulate.reads import barcode


def _small_holdings(folder):
    """Two samples on ENA and BOLD, and a Zenodo record with an archive and a table."""
    for name in ("ena", "bold/objects", "zenodo"):
        (folder / name).mkdir(parents=True)
    runs = []
    for number, code in enumerate("AB"):
        names = [f"{code}_Rep1.R{mate}.fastq.gz" for mate in (1, 2)]
        reads = [gzip.compress(f"@{name}\nACGT\n+\nFFFF\n".encode() * 200, 0) for name in names]
        for name, content in zip(names, reads, strict=True):
            (folder / "ena" / name).write_bytes(content)
        runs.append(
            {
                "run_accession": f"ERR{number}",
                "study_accession": "PRJ1",
                "library_layout": "PAIRED",
                "submitted_ftp": ";".join(f"ftp.sra.ebi.ac.uk/vol1/run/{name}" for name in names),
                "submitted_md5": ";".join(hashlib.md5(content).hexdigest() for content in reads),
                "submitted_bytes": ";".join(str(len(content)) for content in reads),
            }
        )
    pl.DataFrame(runs).write_csv(folder / "ena/filereport.tsv", separator="\t")

    # Drosophila is a family here too, so that a name can be ambiguous.
    orders, families = ["Diptera"] * 3 + ["Coleoptera"], ["Drosophilidae"] * 3 + ["Drosophila"]
    specimens = pl.DataFrame({"sample_code": list("AABB"), "order": orders, "family": families})
    records = bcdm_records(
        specimens.with_columns(
            phylum=pl.lit("Arthropoda"), genus=pl.lit("Drosophila"), sequence=pl.lit(barcode(["Arthropoda"]))
        )
    ).with_columns(pl.Series("country/ocean", ["Sweden", "Norway"] * 2), bold_recordset_code_arr=["DS-X"])
    records.write_ndjson(folder / "bold/records.jsonl")
    photos = [
        {"objectid": f"photo{at}.jpg", "processid": process_id, "copyright_license": "CC BY | 4.0"}
        for at, process_id in enumerate(records["processid"])
    ]
    (folder / "bold/images.json").write_text(json.dumps(photos))
    for photo in photos:
        Image.effect_noise((64, 64), 50).save(folder / "bold/objects" / photo["objectid"])

    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("inner/a.txt", "A" * 500)
    (folder / "zenodo/photos.zip").write_bytes(packed.getvalue())
    (folder / "zenodo/the sheet.csv").write_text("sample\nA\nB\n")


@pytest.fixture
def services(tmp_path):
    _small_holdings(tmp_path / "services")
    with serving(tmp_path / "services", tmp_path / "cache") as running:
        yield running
