"""Kill runs at random moments. The lake must be the old one or the new one, and the next run must mend it.

python -m benchmarks.kills [KILLS]
"""

import multiprocessing
import os
import random
import shutil
import sys
import time
from collections import Counter

from benchmarks.common import print_table, work_folder
from tests.system.studies import differing, small_study, tables
from traplake.cli import main

# Runs start with their libraries loaded, so that the kills fall on the work and not on imports.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    ["traplake.dagster_project.launch", "mlflow", "numba", "cv2", "scipy.optimize"]
)


def _quiet_run(study):
    os.dup2(os.open(study.parent / "last-run.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    main(["run", str(study)])


def run(study, kill_after=None):
    """Returns the exit code, which is negative after a kill."""
    process = _PROCESSES.Process(target=_quiet_run, args=[study])
    process.start()
    process.join(kill_after)
    process.kill()
    process.join()
    return process.exitcode


def benchmark(kills):
    folder = work_folder("kills")
    shutil.rmtree(folder)
    start = small_study(folder / "start")
    held_back = {path: path.read_bytes() for path in start.glob("inputs/*/S04*")}
    for path in held_back:
        path.unlink()
    run(start)
    old = tables(start)
    for path, content in held_back.items():
        path.write_bytes(content)

    def copy():
        shutil.rmtree(folder / "study", ignore_errors=True)
        return shutil.copytree(start, folder / "study")

    study, began = copy(), time.perf_counter()
    run(study)
    seconds, new = time.perf_counter() - began, tables(study)
    outcomes, moments = Counter(), random.Random(0)
    while outcomes["killed"] < kills:
        if run(study := copy(), moments.uniform(0, seconds)) >= 0:
            continue
        left = tables(study)
        state = "new" if not differing(left, new) else "mixed" if differing(left, old) else "old"
        mended = run(study) == 0 and not differing(tables(study), new)
        outcomes.update(
            ["killed", f"lake opened as {state}", f"next run {'equal' if mended else 'NOT equal'}"]
        )
        if state == "mixed" or not mended:
            shutil.copytree(study, folder / f"fault-{outcomes['killed']}")
    print_table(["Outcome", "Runs"], [list(row) for row in sorted(outcomes.items())])


if __name__ == "__main__":
    benchmark(int(sys.argv[1]) if sys.argv[1:] else 50)
