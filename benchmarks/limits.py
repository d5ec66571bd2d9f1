"""Input past each limit, given to `traplake check` or `run` in a process that may take 2 GB (Linux)."""

import gzip
import json
import resource
import shutil
import struct
import subprocess
import zipfile
import zlib

from benchmarks.common import TRAPLAKE, print_table, timed, work_folder
from traplake import limits

CAP = 2 * 2**30


def _repeated(path, head, block, size):
    with path.open("wb") as file:
        file.write(gzip.compress(head) + gzip.compress(block) * (size // len(block) + 1))


def _png(path):
    def chunk(kind, content):
        return (
            struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
        )

    side = int(limits.PIXELS**0.5) + 1
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(side))))


def _coco(path, outline, count=1):
    image = {"id": 1, "file_name": "A.jpg", "width": 20_000, "height": 20_000}
    entries = [{"id": at, "image_id": 1, "segmentation": [outline]} for at in range(count)]
    path.write_text(json.dumps({"images": [image], "annotations": entries}))


def _archive(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("records.tsv", "processid\n")
        archive.getinfo("records.tsv").file_size = limits.ARCHIVE_BYTES + 1


CASES = {
    "table size": (
        "--samples",
        "a.csv.gz",
        lambda p: _repeated(p, b"sample\n", b"A\n" * 2**22, 8 * limits.SHEET_BYTES),
    ),
    "table line": ("--samples", "a.csv.gz", lambda p: _repeated(p, b"sample\n", b"A" * 2**22, 2**29)),
    "table columns": ("--samples", "a.csv", lambda p: p.write_text("sample" + ",x" * limits.SHEET_COLUMNS)),
    "FASTA record": ("--reference", "a.fasta.gz", lambda p: _repeated(p, b">a\n", b"A" * 2**22, 2**33)),
    "FASTQ record": ("--reads", "A_R1.fastq.gz", lambda p: _repeated(p, b"@a\n", b"A" * 2**22, 2**33)),
    "BOLD line": ("--specimens", "a.tsv.gz", lambda p: _repeated(p, b"processid", b"A" * 2**22, 2**33)),
    "pixels": ("--images", "A.png", _png),
    "JSON nesting": ("--annotations", "a.json", lambda p: p.write_text("[" * 10**7)),
    "outline points": ("--annotations", "a.json", lambda p: _coco(p, [1, 1] * (limits.POLYGON_POINTS + 1))),
    "outline length": ("--annotations", "a.json", lambda p: _coco(p, [0, 0, 9e6, 0, 9e6, 9e6])),
    "mask runs": ("--annotations", "a.json", lambda p: _coco(p, [0, 0, 19e3, 0, 19e3, 19e3], 10_000)),
    "archive size": ("--specimens", "a.zip", _archive),
}


def main():
    rows, root = [], work_folder("limits")
    for name, (option, file, write) in CASES.items():
        shutil.rmtree(root)
        root.mkdir()
        write(root / file)
        subprocess.run(
            [*TRAPLAKE, "init", root / "study", option, root / file], check=True, capture_output=True
        )
        with (root / "said").open("w") as said:
            timing = timed(
                [*TRAPLAKE, "check", root / "study"],
                code=1,
                stdout=said,
                stderr=said,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
            )
        message = (root / "said").read_text()
        rows.append([name, file in message and "Traceback" not in message, timing.seconds, timing.peak_gb])
    print_table(["Limit", "Refused by name", "Seconds", "Peak GB"], rows)


if __name__ == "__main__":
    main()
