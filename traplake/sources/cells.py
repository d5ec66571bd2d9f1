"""A sheet's text as numbers, dates and flags, however they are spelled. Nothing ambiguous is guessed."""

import datetime
import re
from collections.abc import Sequence

import polars as pl
from dateutil import parser

from traplake.errors import DataError
from traplake.sources.tabular import Sheet

Faults = list[tuple[int, str]]
"""Rows with a bad cell, and the message for each. Without such a list, the first one raises."""

_GROUPED = r"^[+-]?[1-9]\d{0,2}(\%s\d{3})+$"
_NUMERIC_DATE = re.compile(r"(\d{1,2})[./ -] ?(\d{1,2})[./ -] ?(\d{4}|\d{2})\b.*")
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)
_FLAGS = dict.fromkeys(("true", "yes", "y", "t", "1", "x"), True) | dict.fromkeys(
    ("false", "no", "n", "f", "0"), False
)


def complain(sheet: Sheet, column: str, bad: pl.Series, complaint: str, faults: Faults | None) -> None:
    """Report the cells of a column that `bad` marks."""
    for row in bad.fill_null(False).arg_true():
        message = f"{sheet.place(row, column)}: `{sheet.frame[column][row][:80]}` {complaint}"
        if faults is None:
            raise DataError(message)
        faults.append((row, message))


def numbers(sheet: Sheet, column: str | None, faults: Faults | None = None, whole: bool = False) -> pl.Series:
    """A column as floats. `whole` says that it holds counts, so that 1,234 is over a thousand."""
    text = sheet.text(column)
    values = text.cast(pl.Float64, strict=False)
    if column is None:
        return values
    plain = values.null_count() == text.null_count()
    if not plain or (whole and sheet.separator and text.str.contains(_GROUPED % ".").any()):
        text = text.str.replace_all(r"[\s'’]", "").str.replace("−", "-")
        mark = _decimal_mark(sheet, column, text, whole)
        grouping = "." if mark == "," else ","
        grouped = text.str.replace(rf"\{mark}\d*$", "").str.contains(_GROUPED % grouping)
        text = text.str.replace_all(grouping, "", literal=True).zip_with(grouped.fill_null(False), text)
        values = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    bad = text.is_not_null() & ~values.is_finite().fill_null(False)
    complain(sheet, column, bad, "is not a number. Correct it, or leave the cell empty.", faults)
    return values.set(bad, None)


def _decimal_mark(sheet: Sheet, column: str, text: pl.Series, whole: bool) -> str:
    def shows(mark: str, other: str, cells: pl.Series) -> bool:
        as_decimal = cells.str.contains(rf"^[+-]?[\d{other}]*\{mark}\d+([eE][+-]?\d+)?$")
        return (as_decimal & ~cells.str.contains(_GROUPED % mark)).any()

    for mark, other in (",.", ".,"):
        if shows(mark, other, text) or text.str.contains(rf"\{other}\d{{3}}\{other}").any():
            return mark
    # Every mark in this column has three digits after it.
    unsure = text.str.contains(_GROUPED % ",") | (text.str.contains(_GROUPED % ".") & whole)
    if not unsure.any():
        return "."
    if whole and text.str.contains(",", literal=True).any():
        return "."
    if whole and text.drop_nulls().str.contains(r"^\d{1,3}$").any() and sheet.separator != ",":
        return ","
    for mark, other in (",.", ".,"):
        if any(shows(mark, other, sheet.frame[name]) for name in sheet.columns):
            return mark
    complaint = (
        "could hold decimals or thousands. Write it without a thousands mark, or with a fourth decimal."
    )
    complain(sheet, column, unsure, complaint, None)
    return "."


def counts(sheet: Sheet, column: str) -> pl.Series:
    values = numbers(sheet, column, whole=True)
    complain(sheet, column, values < 0, "is negative. Correct it, or leave the cell empty.", None)
    return values


def flags(sheet: Sheet, column: str | None, faults: Faults | None = None) -> pl.Series:
    text = sheet.text(column).str.to_lowercase()
    values = text.replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
    if column:
        complain(sheet, column, text.is_not_null() & values.is_null(), "should be yes or no.", faults)
    return values


def dates(
    sheet: Sheet, columns: Sequence[str | None], order: str | None, faults: Faults | None = None
) -> list[pl.Series]:
    """Date columns, read together because one 13/04/2019 settles the order of day and month for all."""
    texts = [sheet.text(column) for column in columns]
    spellings = {spelling for text in texts for spelling in text.drop_nulls().unique()}
    pairs = {s: (int(m[1]), int(m[2])) for s in spellings if (m := _NUMERIC_DATE.fullmatch(s))}
    if order:
        day_first: bool | None = order == "day-first"
    else:
        shown = {first > 12 for first, second in pairs.values() if (first > 12) != (second > 12)}
        dotted = bool(pairs) and all("." in spelling[:3] for spelling in pairs)
        day_first = shown.pop() if len(shown) == 1 else (True if dotted and not shown else None)
    unsure = [s for s, (a, b) in pairs.items() if day_first is None and a != b and max(a, b) <= 12]
    parsed = {spelling: _date(spelling, day_first) for spelling in spellings}
    results = []
    for column, text in zip(columns, texts, strict=True):
        results.append(text.replace_strict(parsed, default=None, return_dtype=pl.Date))
        if column:
            advice = 'Set date_order = "day-first" or "month-first" under [samples], or write 2024-02-01.'
            complain(sheet, column, text.is_in(unsure), f"could be day or month first. {advice}", None)
            bad = text.is_not_null() & results[-1].is_null()
            complain(sheet, column, bad, "is not a possible date. Write it as 2024-02-01.", faults)
    return results


def _date(text: str, day_first: bool | None) -> datetime.date | None:
    try:
        if match := _NUMERIC_DATE.fullmatch(text):
            first, second, year = map(int, match.groups())
            day, month = (
                (first, second) if (first > 12 if day_first is None else day_first) else (second, first)
            )
            return datetime.date(year if year > 99 else parser.parserinfo().convertyear(year), month, day)
        if re.fullmatch(r"\d{5}([.,]\d+)?", text):
            return _SPREADSHEET_EPOCH + datetime.timedelta(int(text[:5]))
        if match := re.match(r"(\d{4})[./-]?(\d{1,2})[./-]?(\d{1,2})(?!\d)", text):
            if len(text) >= 8:
                return datetime.date(*map(int, match.groups()))
            return None
        # With two different defaults, a date that lacks a part comes out as two dates.
        one, other = (
            parser.parse(text, default=datetime.datetime(year, part, part), dayfirst=True, ignoretz=True)
            for year, part in ((2000, 1), (2004, 3))
        )
        return one.date() if one == other else None
    except (ValueError, OverflowError):
        return None
