"""`traplake denoise` beside cutadapt + VSEARCH on a million pairs, and alone on ten million.

python -m benchmarks.denoise_speed [peer] [deep]     both by default
"""

import compileall
import shutil
import sys
from pathlib import Path

import traplake
from benchmarks.common import TRAPLAKE, print_table, timed, work_folder
from benchmarks.denoise_peers import PAIRS, pairs_in, simulate, vsearch_chain
from traplake.simulate.reads import PRIMERS

LIBRARIES = 5


def main(parts: list[str]) -> None:
    folder = work_folder("denoise-speed")
    simulate(folder, LIBRARIES, seed=1)
    pairs = LIBRARIES * PAIRS
    # pip does this when it installs; a checkout would otherwise compile its Python on every start.
    compileall.compile_dir(Path(traplake.__file__).parent, quiet=1)

    def denoise(reads: str, repeats: int):
        options = ["--primers", ",".join(PRIMERS), "--out", folder / "traplake"]
        return timed([*TRAPLAKE, "denoise", folder / reads, *options], repeats)

    timings = [("traplake denoise", pairs, denoise("reads", 3))]
    if "peer" in parts:
        timings.append(
            (
                "cutadapt + VSEARCH",
                pairs,
                timed(vsearch_chain(pairs_in(folder / "reads"), folder / "vsearch")),
            )
        )
    if "deep" in parts:
        (folder / "many").mkdir(exist_ok=True)
        for copy in range(10):
            for path in (folder / "reads").iterdir():
                (folder / "many" / f"C{copy}{path.name}").hardlink_to(path)
        timings.append(("traplake denoise, ten times the libraries", 10 * pairs, denoise("many", 1)))
        shutil.rmtree(folder / "many")
        # The hardest case for memory and for using the cores: everything in one library.
        (folder / "deep").mkdir(exist_ok=True)
        for times in (1, 10):
            for mate in (1, 2):
                with (folder / "deep" / f"All_R{mate}.fastq.gz").open("wb") as joined:
                    for path in sorted((folder / "reads").glob(f"*_R{mate}.fastq.gz")) * times:
                        joined.write(path.read_bytes())
            timings.append(("traplake denoise, as one library", times * pairs, denoise("deep", 1)))
        shutil.rmtree(folder / "deep")
    ours = timings[0][2].seconds
    rows = [[tool, f"{count:,}", t.seconds, t.seconds / ours, t.peak_gb] for tool, count, t in timings]
    print_table(["Tool", "Pairs", "Seconds", "Against the first row", "Peak GB"], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ["peer", "deep"])
