"""`traplake demo`."""

from pathlib import Path
from typing import Annotated

import typer

from traplake.cli.app import app, say
from traplake.cli.run import run_study
from traplake.cli.sql import print_rows
from traplake.errors import UsageError

# Sorted samples calibrate the estimator, so it is judged on the others.
_BESIDE_TRUTH = """
CREATE TEMP VIEW beside_truth AS
WITH estimated AS (
    SELECT sample_code, taxon AS family, estimate, lower, upper,
        read_count / sum(read_count) OVER sample * sum(estimate) OVER sample AS from_read_share
    FROM abundance WHERE rank = 'family' WINDOW sample AS (PARTITION BY sample_code)
), counted AS (SELECT sample_code, family, sum(count) AS truth FROM truth GROUP BY ALL)
SELECT sample_code, family, coalesce(COLUMNS('truth|estimate|lower|upper|from_read_share'), 0)
FROM counted FULL JOIN estimated USING (sample_code, family)
WHERE sample_code IN (SELECT sample_code FROM samples WHERE NOT fully_sorted)
"""
_ONE_SAMPLE = """
SELECT sample_code, family, truth::INT AS truth, round(estimate)::INT AS estimate,
    format('{:.0f} to {:.0f}', lower, upper) AS "90% interval", round(from_read_share)::INT AS from_read_share
FROM beside_truth WHERE sample_code = (SELECT max(sample_code) FROM beside_truth)
ORDER BY truth DESC, family LIMIT 12
"""
_ERRORS = """
SELECT count(*), avg(model), avg(reads) FROM (
    SELECT sum(abs(estimate - truth)) / sum(estimate + truth) AS model,
        sum(abs(from_read_share - truth)) / sum(from_read_share + truth) AS reads
    FROM beside_truth GROUP BY sample_code
)
"""


@app.command()
def demo(
    directory: Annotated[Path, typer.Argument(metavar="[DIR]", help="A new folder.")] = Path("traplake-demo"),
) -> None:
    """Simulate a study in the raw formats, run it, and show its estimates beside the truth."""
    import polars as pl

    from traplake.lake.query import PublishedLake
    from traplake.layout import STUDY_FILE
    from traplake.simulate.community import simulate_community
    from traplake.simulate.study import TRUTH_FILE, write_study
    from traplake.study_file import create_study

    if not all((directory / name).exists() for name in (TRUTH_FILE, STUDY_FILE)):
        if directory.exists() and any(directory.iterdir()):
            raise UsageError(f"{directory} holds other files. Name a new or empty folder.")
        say(f"Simulating tray photos, reads and sorted specimens in {directory}")
        create_study(directory, write_study(directory, simulate_community()))
    say("Running the study")
    run_study(directory)
    say(f"Next: traplake report {directory}, traplake sql {directory} or traplake ui {directory}\n")
    with PublishedLake(directory).connect() as lake:
        lake.register("truth", pl.read_csv(directory / TRUTH_FILE, glob=False))
        lake.execute(_BESIDE_TRUTH)
        typer.echo("Individuals of the commonest families in one simulated sample that nobody sorted:")
        print_rows(lake, _ONE_SAMPLE)
        samples, model, reads = lake.execute(_ERRORS).fetchall()[0]
    typer.echo(
        f"Bray–Curtis error by family over {samples} such samples (0 is exact): "
        f"{model:.2f} for the estimates, {reads:.2f} for read shares."
    )
