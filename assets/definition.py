"""A step as a Dagster asset: lineage, column docs, a preview, and checks on keys and links."""

import contextlib
from collections.abc import Iterator

import dagster as dg
import polars as pl

from traplake.assets import FLOW
from traplake.errors import DataError, UsageError
from traplake.lake import integrity
from traplake.lake.run import Run
from traplake.lake.schema import Table
from traplake.lake.snapshot import publish
from traplake.lake.step import Step
from traplake.lake.tables.samples import PROBLEMS

_PREVIEW_ROWS = 5


@contextlib.contextmanager
def expected_faults() -> Iterator[None]:
    """Shows a fault that the user can mend as its message, and does not try again."""
    try:
        yield
    except (DataError, UsageError) as error:
        raise dg.Failure(str(error), allow_retries=False) from error


def _columns(table: Table) -> dg.TableSchema:
    return dg.TableSchema([dg.TableColumn(c.name, str(c.type), c.description) for c in table.columns])


def _preview(table: Table, rows: pl.LazyFrame) -> dg.TableMetadataValue:
    head = rows.head(_PREVIEW_ROWS).select(*table.schema).collect()
    records = [
        dg.TableRecord({name: None if cell is None else str(cell)[:80] for name, cell in row.items()})
        for row in head.iter_rows(named=True)
    ]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in head.columns]))


def step_asset(step: Step) -> dg.AssetsDefinition:
    group = step.function.__module__.rsplit(".", 1)[-1]
    specs = [
        dg.AssetSpec(
            table.name,
            deps=[needed.name for needed in step.needs],
            description=table.description,
            group_name=group,
            kinds={"parquet"},
            metadata={"dagster/column_schema": _columns(table)},
            skippable=True,
        )
        for table in step.makes
    ]
    checks = [
        dg.AssetCheckSpec("keys_and_links", asset=table.name, description=integrity.describe(table))
        for table in step.makes
    ]

    @dg.multi_asset(
        name=step.name, specs=specs, check_specs=checks, can_subset=True, required_resource_keys={"study"}
    )
    def asset(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        run: Run = context.resources.study
        with expected_faults():
            record, computed = FLOW.perform(run, step)
        for problem in record.problems[:50]:
            {"error": context.log.error, "warning": context.log.warning}.get(
                problem.severity, context.log.info
            )(problem.message)
        for table in step.makes:
            key = dg.AssetKey(table.name)
            if key in context.selected_asset_keys:
                rows = run.scan(table)
                yield dg.MaterializeResult(
                    asset_key=key,
                    data_version=dg.DataVersion(record.made[table.name]),
                    metadata={
                        "dagster/row_count": rows.select(pl.len()).collect().item(),
                        "computed": computed,
                        "preview": _preview(table, rows),
                    },
                )
            if dg.AssetCheckKey(key, "keys_and_links") in context.selected_asset_check_keys:
                faults = integrity.faults(run.lake, FLOW, step, table)
                yield dg.AssetCheckResult(
                    passed=not faults, asset_key=key, description=" ".join(faults) or None
                )

    return asset


@dg.asset(
    deps=[table.name for table in FLOW.tables],
    group_name="publish",
    kinds={"duckdb"},
    required_resource_keys={"study"},
)
def lake(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """lake.duckdb: every table and view in one file, swapped in whole. SQL sees nothing newer."""
    run: Run = context.resources.study
    with expected_faults():
        computed = publish(run.lake, FLOW)
    errors = run.read(PROBLEMS).filter(severity="error")["message"]
    if len(errors):
        raise dg.Failure("\n".join(["Published without the following.", *errors[:50]]), allow_retries=False)
    return dg.MaterializeResult(metadata={"computed": computed})
