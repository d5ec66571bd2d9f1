"""Each model's results as a file in the lake, and the tables made from all of them."""

import polars as pl

from traplake.errors import Problem
from traplake.lake import files
from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.store import key_of
from traplake.lake.tables.benchmark import BENCHMARK_IMAGES, LEADERBOARD, TILE_SWEEP
from traplake.lake.tables.vision import ANNOTATED_IMAGES, ANNOTATIONS
from traplake.models.benchmark import quoted

TABLES = (LEADERBOARD, BENCHMARK_IMAGES, TILE_SWEEP)
_FOLDER = "benchmark/results"


def result_file(model: str, protocol: str, sweep: bool) -> str:
    return f"{_FOLDER}/{key_of(model, protocol, sweep)}.json"


def result_uris(run: Run) -> list[str]:
    return [files.join(run.settings.lake, name) for name in run.lake.names(_FOLDER)]


def data_digest(run: Run) -> str:
    """Of the annotated photos, their splits and their masks. Only scores with the same one compare."""
    photos = run.scan(ANNOTATED_IMAGES).select("image_id", "sample_code", "digest", "split")
    masks = run.scan(ANNOTATIONS).select(
        "image_id", "coarse_class", "shape", "crowd", "stated_area_px", "mask"
    )
    return key_of([frame.collect().write_csv() for frame in (photos, masks)])


def tables(run: Run, on_massid45: bool) -> dict[Table, pl.DataFrame]:
    """Results that were measured on other annotations are left out, with a note."""
    rows: dict[Table, list] = {table: [] for table in TABLES}
    if on_massid45:
        rows[LEADERBOARD] += quoted.LEADERBOARD_ROWS
        rows[TILE_SWEEP] += quoted.SWEEP_ROWS
    names = run.lake.names(_FOLDER)
    digest = data_digest(run) if names else None
    for result in map(run.lake.read_json, names):
        if result["data_digest"] == digest:
            for table in TABLES:
                rows[table] += result["tables"].get(table.name, [])
        else:
            message = (
                f"The annotations have changed since {result['model']} was benchmarked, so its "
                f"`{result['protocol']}` scores are left out. Run `traplake benchmark` again."
            )
            run.problems.append(Problem("note", message))
    return {table: table.from_rows(rows[table]) for table in TABLES}
