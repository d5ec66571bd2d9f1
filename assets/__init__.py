"""The steps of a run, one module per branch of the flow. `definition` makes a Dagster asset of each.

Steps import the library inside their functions, so that a run with nothing to do loads none of it.
"""

from traplake.assets import (
    abundance,
    classifier,
    dna,
    downloads,
    leaderboard,
    massid45,
    publish,
    samples,
    specimens,
    taxonomy,
    vision,
)
from traplake.lake.step import Flow, Step

FLOW = Flow(
    value
    for module in (
        downloads,
        samples,
        specimens,
        massid45,
        dna,
        vision,
        taxonomy,
        classifier,
        abundance,
        leaderboard,
        publish,
    )
    for value in vars(module).values()
    if isinstance(value, Step)
)
