"""A lake 100 times MassID45: the first run, a run with nothing to do, one more sample, and each query.

python -m benchmarks.scale [SAMPLES]
"""

import shutil
import sys
import time

import traplake
from benchmarks import scale_study
from benchmarks.common import TRAPLAKE, print_table, timed, work_folder
from traplake.lake.snapshot import queries

_SIZES = " UNION ALL ".join(
    f"SELECT '{table}', count(*) FROM {table}"
    for table in ("samples", "specimens", "annotations", "detections", "variant_reads", "abundance")
)


def main(samples):
    study = work_folder(f"scale-{samples}")
    if not (study / "study.toml").exists():
        scale_study.write(study, samples)
    inputs, later, run = study / "inputs", study / "later", [*TRAPLAKE, "run", study]
    timings = {"bring up to date": timed(run), "nothing to do": timed(run, 2)}
    sheet = (inputs / "samples.csv").read_bytes()
    try:
        shutil.copytree(later, inputs, dirs_exist_ok=True)
        timings["add a sample"] = timed(run)
    finally:
        for path in later.rglob("*.*"):
            (inputs / path.relative_to(later)).unlink(missing_ok=True)
        (inputs / "samples.csv").write_bytes(sheet)
    print_table(["Run", "Seconds", "Peak GB"], [[name, t.seconds, t.peak_gb] for name, t in timings.items()])

    lake, rows = traplake.open(study), []
    print_table(["Table", "Rows"], [list(row) for row in lake.sql(_SIZES).iter_rows()])
    for query in queries("examples"):
        start = time.perf_counter()
        rows.append([query.name, len(lake.sql(query.sql)), time.perf_counter() - start])
    print_table(["Query", "Rows", "Seconds"], rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4500)
