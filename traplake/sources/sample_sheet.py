"""The sample sheet: one row per sample, under whatever column names the study uses."""

import datetime

import polars as pl

from traplake.errors import DataError, Problem
from traplake.lake.tables.samples import SAMPLE_SHEET
from traplake.settings.inputs import SampleSettings
from traplake.sources import cells
from traplake.sources.codes import SAMPLE_COLUMN_NAMES, listed
from traplake.sources.tabular import LINE, Sheet, fold, has_column, read_sheet

LONGEST_TRAPPING_DAYS = 366

# In order of preference; case, spaces and punctuation do not matter.
USUAL_NAMES = {
    "sample_code": SAMPLE_COLUMN_NAMES,
    "site": (
        *("site", "site_id", "site_name", "site_code"),
        *("locality", "location", "location_id", "plot_id", "plot"),
    ),
    "trap_id": ("trap_id", "trap", "trap_code", "trap_name", "equipment_code"),
    "latitude": (
        *("latitude", "lat", "decimal_latitude", "dec_lat"),
        *("trap_collection_latitude", "gps_latitude", "site_latitude"),
    ),
    "longitude": (
        *("longitude", "lon", "long", "lng", "decimal_longitude", "dec_long"),
        *("trap_collection_longitude", "gps_longitude", "site_longitude"),
    ),
    "placed_on": (
        *("placed_on", "start_date", "placement_date", "placing_date", "date_placed", "date_set"),
        *("set_date", "deployment_date", "collection_date_start", "placed", "deployed", "start"),
    ),
    "collected_on": (
        *("collected_on", "collection_date", "coll_date", "col_date", "collecting_date", "date_collected"),
        *("end_date", "collection_date_end", "collected", "event_date", "end", "date"),
    ),
    "trap_days": ("trap_days", "trapping_days", "duration_days", "days"),
    "wet_mass_g": (
        *("wet_mass_g", "wet_weight_g", "weight_g", "mass_g", "biomass_g", "biomass_grams"),
        *("wet_mass", "wet_weight", "weight", "biomass"),
    ),
    "fully_sorted": ("fully_sorted",),
}

_RANGES = {"latitude": (-90, 90), "longitude": (-180, 180), "trap_days": (0, 1e4), "wet_mass_g": (0, 1e6)}


def read_sample_sheet(location: str, settings: SampleSettings) -> tuple[pl.DataFrame, list[Problem]]:
    """The sheet's samples and all its problems. A bad cell is null, and a repeated code has no details."""
    if unknown := set(settings.columns) - set(USUAL_NAMES):
        raise DataError(f"study.toml: samples.columns maps `{unknown.pop()}`. Use: {', '.join(USUAL_NAMES)}.")
    names = USUAL_NAMES | {ours: (theirs,) for ours, theirs in settings.columns.items()}
    sheet = read_sheet(location, has_column(*names["sample_code"]))
    for ours in dict.fromkeys(("sample_code", *settings.columns)):
        sheet.require(names[ours], f'Name it in study.toml, under [samples]: columns = {{{ours} = "..."}}.')
    source = {ours: sheet.find(theirs) for ours, theirs in names.items()}

    faults: cells.Faults = []
    placed, collected = cells.dates(
        sheet, [source["placed_on"], source["collected_on"]], settings.date_order, faults
    )
    frame = pl.DataFrame(
        {
            "sample_code": sheet.frame[sheet.require(names["sample_code"])],
            "site": sheet.text(source["site"]),
            "trap_id": sheet.text(source["trap_id"]),
            "placed_on": placed,
            "collected_on": collected,
            "fully_sorted": cells.flags(sheet, source["fully_sorted"], faults),
            **{name: _bounded(sheet, source[name], *_RANGES[name], faults) for name in _RANGES},
            LINE: sheet.lines,
        }
    )
    frame = _with_site_position(frame, sheet, source, faults)
    frame = frame.with_columns(_other_columns(sheet, set(source.values())))
    problems = [Problem("error", message, frame["sample_code"][row]) for row, message in sorted(faults)]
    frame = _with_trap_days(frame, location, problems)
    frame = _one_row_per_code(frame, location, problems)
    if frame.is_empty():
        raise DataError(f"{location} lists no samples. Add a row for each, or take it out of study.toml.")
    return frame.drop(LINE), problems


def _bounded(sheet: Sheet, column: str | None, low: float, high: float, faults: cells.Faults) -> pl.Series:
    values = cells.numbers(sheet, column, faults)
    outside = ~values.is_between(low, high).fill_null(True)
    if column:
        cells.complain(sheet, column, outside, f"is not between {low:g} and {high:g}. Correct it.", faults)
    return values.set(outside, None)


def _with_site_position(
    frame: pl.DataFrame, sheet: Sheet, source: dict[str, str | None], faults: cells.Faults
) -> pl.DataFrame:
    """Where a sample has no position of its own, it takes its site's."""
    return frame.with_columns(
        frame[name].fill_null(_bounded(sheet, column, *_RANGES[name], faults))
        for name in ("latitude", "longitude")
        if (column := sheet.find([f"site_{name}"])) and column != source[name]
    )


def _other_columns(sheet: Sheet, used: set[str | None]) -> list[pl.Series]:
    """The user's own columns: numbers where all are, and under names that SQL can tell apart."""
    taken, others = set(SAMPLE_SHEET.schema), []
    for column in (column for column in sheet.columns if column not in used):
        name = column
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        others.append(_typed(sheet, column).alias(name))
    return others


def _typed(sheet: Sheet, column: str) -> pl.Series:
    text = sheet.text(column)
    like_codes = text.str.contains(r"^0\d|\d{16}|\d[eE]\d| ").any() or fold(column).endswith(("id", "code"))
    if like_codes or text.is_null().all():
        return text
    try:
        values = cells.numbers(sheet, column)
    except DataError:
        return text
    return (
        values.cast(pl.Int64) if (values == values.round()).all() and values.abs().lt(1e15).all() else values
    )


def _with_trap_days(frame: pl.DataFrame, location: str, problems: list[Problem]) -> pl.DataFrame:
    days = (pl.col("collected_on") - pl.col("placed_on")).dt.total_days()
    dates = ("placed_on", "collected_on")
    period_faults = {
        "was collected before it was placed": days < 0,
        f"was trapped for over {LONGEST_TRAPPING_DAYS} days": days > LONGEST_TRAPPING_DAYS,
        "has a date in the future": pl.max_horizontal(dates) > datetime.date.today() + datetime.timedelta(1),
        "has a date before 1800": pl.min_horizontal(dates) < datetime.date(1800, 1, 1),
    }
    for fault, rows in period_faults.items():
        for code, line, *period in frame.filter(rows).select("sample_code", LINE, *dates).rows():
            shown = " to ".join(str(date) for date in period if date)
            message = f"{location}, line {line}: {code} {fault} ({shown}). Correct the dates."
            problems.append(Problem("error", message, code))
    impossible = pl.any_horizontal(period_faults.values()).fill_null(False)
    frame = frame.with_columns(trap_days=pl.coalesce("trap_days", pl.when(~impossible).then(days)))

    periods = frame.filter(~impossible).drop_nulls(["trap_id", *dates]).unique("sample_code", keep="none")
    trap = ("site", "trap_id")
    overlapping = periods.sort(*trap, *dates, LINE).filter(
        pl.col("placed_on") < pl.col("collected_on").cum_max().shift().over(trap)
    )
    if len(overlapping):
        shown = listed(
            f"{code} (line {line})" for code, line in overlapping.select("sample_code", LINE).rows()
        )
        message = (
            f"{location}: these periods begin before their trap's last one ended: {shown}. Check the dates."
        )
        problems.append(Problem("warning", message))
    return frame


def _one_row_per_code(frame: pl.DataFrame, location: str, problems: list[Problem]) -> pl.DataFrame:
    code = pl.col("sample_code")
    if lines := frame.filter(code.is_null())[LINE].cast(pl.String).to_list():
        message = f"{location}, line {listed(lines)}: no sample code, so the row is left out. Add the code."
        problems.append(Problem("warning", message))
    frame = frame.drop_nulls("sample_code")
    repeated = frame.filter(code.is_duplicated()).group_by(code, maintain_order=True).agg(LINE)
    rows = []
    for name, lines in repeated.rows():
        message = (
            f"{location}, lines {listed(map(str, lines))}: sample code {name} is repeated. Keep one row."
        )
        problems.append(Problem("error", message, name))
        rows.append({"sample_code": name, "sheet_problem": message})
    unsure = pl.DataFrame(rows, schema={"sample_code": pl.String, "sheet_problem": pl.String})
    return pl.concat([frame.filter(~code.is_duplicated()), unsure], how="diagonal")
