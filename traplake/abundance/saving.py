"""`traplake export --format calibration`."""

from traplake.errors import DataError
from traplake.lake.files import write_bytes
from traplake.lake.query import PublishedLake
from traplake.publish.formats import Request


def write_calibration(request: Request) -> None:
    rows = PublishedLake(request.study.directory).sql("SELECT content, source FROM calibration").rows()
    if not rows or rows[0][1] != "study":
        raise DataError(
            f"{request.study.directory} has no calibration of its own. That takes fully sorted samples with "
            "reads, and a method fitted to them that does better than the calibration it started with."
        )
    write_bytes(request.out, rows[0][0].encode())
