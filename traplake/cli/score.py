"""`traplake score`."""

import enum
import json
from typing import Annotated

import typer

from traplake.cli.app import app, say


class Format(enum.StrEnum):
    table = "table"
    json = "json"


@app.command()
def score(
    truth: Annotated[str, typer.Argument(metavar="TRUTH", help="A COCO file of annotations.")],
    results: Annotated[
        str, typer.Argument(metavar="RESULTS", help="A whole COCO file, or a list of results.")
    ],
    format: Annotated[Format, typer.Option(help="How to print the scores.")] = Format.table,
    min_score: Annotated[
        float, typer.Option(metavar="X", help="The threshold for F1 and counts. AP uses all.")
    ] = 0,
    per_image: Annotated[bool, typer.Option("--per-image", help="Give each photo's scores too.")] = False,
) -> None:
    """Score detections against annotations: AP by size with no cap on detections, F1 and count error."""
    from traplake.vision.file_scores import score_files

    overall, by_image = score_files(truth, results, min_score, per_image, say)
    if format is Format.json:
        typer.echo(json.dumps(overall | ({"images": by_image} if per_image else {}), indent=2))
        return
    for name, value in overall.items():
        typer.echo(f"{name:<16}{_cell(value):>8}")
    if per_image:
        columns = ("ap", "ap50", "ap75", "f1", "true_count", "predicted_count")
        width = max(map(len, by_image))
        typer.echo(f"\n{'image':<{width}}" + "".join(f"  {name:>6}" for name in columns))
        for image, values in by_image.items():
            typer.echo(
                f"{image:<{width}}" + "".join(f"  {_cell(values[n]):>{max(len(n), 6)}}" for n in columns)
            )


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)
