"""One row per sample and taxon, as CSV or Parquet."""

import json
from pathlib import Path

import polars as pl

from traplake.lake.files import write_bytes, written_aside
from traplake.publish.formats import Request
from traplake.publish.results import load_results

_FORMULA = r"^\s*[=+\-@]"


def as_plain_text(text: pl.Expr) -> pl.Expr:
    """Text that a spreadsheet would run as a formula gets an apostrophe. Numbers, such as -12, do not."""
    runs = text.str.contains(_FORMULA) & text.cast(pl.Float64, strict=False).is_null()
    return pl.when(runs).then("'" + text).otherwise(text)


def for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    names = pl.DataFrame({"name": frame.columns}).select(as_plain_text(pl.col("name"))).to_series()
    return frame.select(
        (as_plain_text(pl.nth(at)) if dtype == pl.String else pl.nth(at)).alias(name)
        for at, (name, dtype) in enumerate(zip(names, frame.dtypes, strict=True))
    )


def save_csv(frame: pl.DataFrame, target: Path) -> None:
    with written_aside(target) as path:
        for_spreadsheets(frame).write_csv(path)


def write_csv(request: Request) -> None:
    results = load_results(request)
    target = request.file(f"abundance_{results.rank}.csv")
    save_csv(results.long_table(), target)
    # A comment line would trip most CSV readers, so the methods stand in a file of their own.
    about = target.with_name(f"{target.name}.about.txt")
    write_bytes(about, results.about_text().encode())
    request.say(f"Methods and inputs: {about}")


def write_parquet(request: Request) -> None:
    results = load_results(request)
    with written_aside(request.file(f"abundance_{results.rank}.parquet")) as path:
        results.long_table().write_parquet(path, metadata={"traplake": json.dumps(results.about())})
