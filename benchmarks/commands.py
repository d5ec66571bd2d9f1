"""Every command that has no benchmark of its own, on the demo and on the lake of `benchmarks.scale`.

python -m benchmarks.commands [small|large]
"""

import os
import shutil
import sys

from benchmarks.common import TRAPLAKE, print_table, timed, work_folder

QUERY = "SELECT taxon, sum(estimate) FROM abundance WHERE rank = 'order' GROUP BY ALL"
_OURS = "import sys, traplake; traplake.open(sys.argv[1]).sql(sys.argv[2])"
_BARE = "import sys, duckdb; duckdb.connect(sys.argv[1], read_only=True).sql(sys.argv[2]).{}()"
_FORMATS = ("csv", "parquet", "xlsx", "vegan", "phyloseq", "biom", "dwca")


def on_study(study, out, repeats):
    snapshot, python = study / "lake" / "lake.duckdb", [sys.executable, "-c"]
    yield "sql", timed([*TRAPLAKE, "sql", study, QUERY], 5)
    yield "  DuckDB alone", timed([*python, _BARE.format("show"), snapshot, QUERY], 5)
    yield "open().sql()", timed([*python, _OURS, study, QUERY], 5)
    yield "  DuckDB and Polars alone", timed([*python, _BARE.format("pl"), snapshot, QUERY], 5)
    yield "check", timed([*TRAPLAKE, "check", study], repeats)
    yield "report", timed([*TRAPLAKE, "report", study, "--out", out / "report.html"], repeats)
    for name in _FORMATS:
        yield (
            f"export {name}",
            timed([*TRAPLAKE, "export", study, "--format", name, "--out", out / name], repeats),
        )


def small(out):
    study, cold = out / "demo", {**os.environ, "NUMBA_CACHE_DIR": str(out / "kernels")}
    yield "--help", timed([*TRAPLAKE, "--help"], 5)
    yield "init", timed([*TRAPLAKE, "init", out / "empty"])
    yield "demo, compiling its kernels", timed([*TRAPLAKE, "demo", out / "first"], env=cold)
    yield "demo", timed([*TRAPLAKE, "demo", study], env=cold)
    yield "run, nothing to do", timed([*TRAPLAKE, "run", study], 3)
    yield from on_study(study, out, 1)
    sheet = study / "inputs" / "samples.csv"
    sheet.write_text(sheet.read_text().replace("Site 1", "Meadow"))
    yield "run, after an edit of the sheet", timed([*TRAPLAKE, "run", study], env=cold)
    sheet.write_text(sheet.read_text().replace("Meadow", "Site 1"))
    job = ["-m", "dagster", "job", "execute", "-m", "traplake.dagster_project.definitions", "-j", "run"]
    settings = {"TRAPLAKE_STUDY": str(study), "DAGSTER_HOME": str(study / "dagster")}
    yield "  the same as a Dagster job", timed([sys.executable, *job], env=cold | settings)


if __name__ == "__main__":
    shutil.rmtree(work_folder("commands"))
    folder = work_folder("commands")
    timings = on_study(work_folder("scale-4500"), folder, 1) if sys.argv[1:] == ["large"] else small(folder)
    print_table(["Command", "Seconds", "Peak GB"], [[name, t.seconds, t.peak_gb] for name, t in timings])
