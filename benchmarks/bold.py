"""A BOLD table of 2 million rows through `traplake run`, against reading it with pandas.

python -m benchmarks.bold [ROWS]
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import TRAPLAKE, data_folder, print_table, timed, work_folder

_BATCH = 50_000
_PANDAS = """
import sys, pandas
columns = "processid sampleid fieldid bin_uri kingdom phylum class order family subfamily genus species"
columns = [*columns.split(), "identification", "marker_code", "nuc"]
records = pandas.read_csv(sys.argv[1], sep="\\t", usecols=columns, dtype=str)
records.drop_duplicates("processid").to_parquet(sys.argv[2])
"""


def write_export(path: Path, rows: int) -> None:
    """The real v5 export's COI records, drawn again and again. Every ID and barcode is made unique."""
    real = pl.read_csv(data_folder() / "bold-exports/v5_bcdm.tsv", separator="\t", infer_schema=False)
    real, rng = real.filter(marker_code="COI-5P"), np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, _BATCH):
            number = pl.int_range(start, start + _BATCH)
            tails = rng.choice(np.frombuffer(b"ACGT", np.uint8), (_BATCH, 20)).view("S20").ravel().astype(str)
            batch = real[rng.integers(len(real), size=_BATCH)].with_columns(
                processid=pl.format("BENCH{}-21", number),
                sampleid=pl.format("BIOUG-{}", number),
                fieldid=pl.format("S{}", number // 800),
                nuc=pl.col("nuc").str.slice(20) + pl.Series(tails),
            )
            batch.write_csv(file, separator="\t", include_header=not start)


def main(rows: int = 2_000_000) -> None:
    folder = work_folder("bold")
    export, study = folder / f"{rows}.tsv", folder / "study"
    if not export.exists():
        write_export(export, rows)
    shutil.rmtree(study, ignore_errors=True)
    timed([*TRAPLAKE, "init", study, "--specimens", export])
    timings = {
        "traplake run, to the published lake": timed([*TRAPLAKE, "run", study]),
        "pandas, to Parquet only": timed([sys.executable, "-c", _PANDAS, export, folder / "pandas.parquet"]),
    }
    print(f"{rows:,} rows, {export.stat().st_size / 1e9:.1f} GB\n")
    print_table(["", "Seconds", "Peak GB"], [[name, t.seconds, t.peak_gb] for name, t in timings.items()])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
