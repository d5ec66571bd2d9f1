"""What every benchmark needs: the real data, a scratch folder, and whole processes timed."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

TRAPLAKE = [sys.executable, "-m", "traplake"]


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_gb: float


def data_folder() -> Path:
    if not (folder := os.environ.get("TRAPLAKE_DATA")):
        sys.exit("Set TRAPLAKE_DATA to the folder of real data.")
    return Path(folder).resolve()


def work_folder(name: str) -> Path:
    """Kept between runs, so that large inputs are generated once."""
    folder = Path(__file__).parent / "work" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def timed(command: list[object], repeats: int = 1, code: int = 0, **options) -> Timing:
    """The fastest of some runs of a command, and its peak memory (Linux)."""
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(part) for part in command], **{"stdout": subprocess.DEVNULL, **options}
        )
        _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) != code:
            sys.exit(f"Failed: {command}")
        timings.append(Timing(time.perf_counter() - start, usage.ru_maxrss / 2**20))
    return min(timings, key=lambda timing: timing.seconds)


def print_table(header: list[str], rows: list[list[object]]) -> None:
    """A Markdown table, ready for the docs."""
    for row in (header, ["---"] * len(header), *rows):
        print(
            "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row) + " |"
        )
    print(flush=True)
