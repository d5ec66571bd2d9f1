"""BIOM 1.0, the JSON form, which `biom`, QIIME 2 and phyloseq all read."""

import datetime
import json

import polars as pl

from traplake.lake.files import write_bytes
from traplake.lake.tables.common import RANKS
from traplake.publish.formats import Request
from traplake.publish.results import load_results


def write_biom(request: Request) -> None:
    results = load_results(request)
    matrix = results.filled_matrix()
    missing = "; ".join(
        f"{code} ({status})" for code, status in matrix.missing["sample_code", "status"].rows()
    )
    # R's readers need the same keys for every sample and a list of one length for every taxon, with no null.
    samples = matrix.samples.cast(pl.String).fill_null("")
    lineages = matrix.taxa.select(
        "taxon", pl.concat_list(f"{rank[0]}__" + _name(rank, results.lineage) for rank in RANKS)
    )
    table = {
        "id": results.title,
        "format": "Biological Observation Matrix 1.0.0",
        "format_url": "http://biom-format.org",
        "type": "OTU table" if results.rank == "cluster" else "Taxon table",
        "generated_by": "traplake",
        "date": datetime.datetime.now().isoformat(timespec="seconds"),
        "comment": results.about_text(matrix=True) + f"Missing samples: {missing or 'none'}",
        "matrix_type": "sparse",
        "matrix_element_type": "float" if matrix.cells["value"].dtype.is_float() else "int",
        "shape": [matrix.taxa.height, matrix.samples.height],
        "rows": [{"id": taxon, "metadata": {"taxonomy": names}} for taxon, names in lineages.iter_rows()],
        "columns": [{"id": row.pop("sample_code"), "metadata": row} for row in samples.iter_rows(named=True)],
        "data": matrix.cells.select("taxon", "sample", "value").sort("taxon", "sample").rows(),
    }
    write_bytes(request.file(f"abundance_{results.rank}.biom"), json.dumps(table).encode())


def _name(rank: str, known: list[str]) -> pl.Expr:
    return pl.col(rank).fill_null("") if rank in known else pl.lit("")
