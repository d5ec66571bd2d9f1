"""The example questions, the exports and the report on a large study that has been run.

python -m benchmarks.publish [DIR]      by default the study of `benchmarks.scale`
"""

import sys
import time
from pathlib import Path

import traplake
from benchmarks.common import TRAPLAKE, print_table, timed, work_folder
from tests.browser import open_page
from traplake.lake.snapshot import queries

_REDRAW = """() => {
    const start = performance.now();
    update();
    document.body.getBoundingClientRect();
    return performance.now() - start;
}"""


def main(study: Path) -> None:
    lake, out = traplake.open(study), work_folder("publish")
    lake.sql("SELECT 1")
    rows = []
    for query in queries("examples"):
        start = time.perf_counter()
        rows.append([query.name, len(lake.sql(query.sql)), time.perf_counter() - start])
    print_table(["Query", "Rows", "Seconds"], rows)

    commands = {name: ["export", study, "--format", name] for name in ("csv", "parquet", "vegan", "biom")}
    commands["report.html"] = ["report", study]
    timings = {name: timed([*TRAPLAKE, *command, "--out", out / name]) for name, command in commands.items()}
    print_table(
        ["Output", "Seconds", "Peak GB"], [[name, t.seconds, t.peak_gb] for name, t in timings.items()]
    )

    with open_page() as page:
        start = time.perf_counter()
        page.goto((out / "report.html").resolve().as_uri())
        loaded, size = time.perf_counter() - start, (out / "report.html").stat().st_size / 1e6
        print_table(
            ["Report, MB", "Seconds to open", "ms to redraw"], [[size, loaded, page.evaluate(_REDRAW)]]
        )
        page.screenshot(path=out / "report.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else work_folder("scale-4500"))
