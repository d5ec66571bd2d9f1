"""Asset checks of a MassID45 study against the numbers in its paper."""

from collections.abc import Iterator

import dagster as dg

from traplake.lake.tables.downloads import PAPER_FIGURES
from traplake.sources.massid45.figures import TOPICS, differences


@dg.multi_asset_check(
    specs=[
        dg.AssetCheckSpec(
            f"{topic}_as_published", asset=PAPER_FIGURES.name, description=f"MassID45's {topic}."
        )
        for topic in TOPICS
    ],
    can_subset=True,
    required_resource_keys={"study"},
)
def as_published(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
    figures = context.resources.study.read(PAPER_FIGURES)
    for key in sorted(context.selected_asset_check_keys):
        own = figures.filter(topic=key.name.removesuffix("_as_published"))
        unused = "Nothing to compare: this study is not the whole of MassID45." if own.is_empty() else None
        yield dg.AssetCheckResult(
            passed=bool(own["matches"].all()),
            check_name=key.name,
            asset_key=key.asset_key,
            severity=dg.AssetCheckSeverity.WARN,
            description=differences(own) or unused,
            metadata=dict(own.select("figure", "found").iter_rows()),
        )


CHECKS = [as_published]
