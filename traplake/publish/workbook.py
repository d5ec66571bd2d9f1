"""An Excel workbook: the long table, the matrix, the samples and the methods."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import xlsxwriter

from traplake.errors import UsageError
from traplake.lake.files import written_aside
from traplake.publish.formats import Request
from traplake.publish.results import Results, load_results

_MOST_ROWS, _MOST_COLUMNS = 1_048_576, 16_384
_OPTIONS = {"constant_memory": True, "nan_inf_to_errors": True, "default_date_format": "yyyy-mm-dd"}


def write_xlsx(request: Request) -> None:
    results = load_results(request)
    table = results.long_table()
    header, matrix_rows = _matrix_sheet(results)
    if table.height >= _MOST_ROWS or len(header) > _MOST_COLUMNS:
        raise UsageError(
            f"{table.height:,} rows and {len(header):,} columns do not fit a worksheet. "
            "Choose a higher --rank, or --format csv."
        )
    target = request.file(f"abundance_{results.rank}.xlsx")
    with written_aside(target) as path, xlsxwriter.Workbook(path, _OPTIONS) as book:
        _add_sheet(book, "Abundance", table.columns, table.iter_rows())
        _add_sheet(book, "Matrix", header, matrix_rows)
        _add_sheet(book, "Samples", results.samples.columns, results.samples.iter_rows())
        about = _add_sheet(book, "About", ["Item", "Description"], results.about(matrix=True).items())
        about.set_column(1, 1, 120)


def _matrix_sheet(results: Results) -> tuple[list[str], Iterable[Sequence[Any]]]:
    """Missing samples keep their row here, since a cell can be blank."""
    matrix, first = results.matrix(), ["sample_code", "status", "trap_days"]
    rows = zip(matrix.samples.select(first).iter_rows(), matrix.dense_rows(), strict=True)
    filled = ([*sample, *values] for sample, values in rows)
    return [*first, *matrix.taxa["taxon"]], itertools.chain(filled, matrix.missing.select(first).iter_rows())


def _add_sheet(
    book: xlsxwriter.Workbook, name: str, header: Sequence[str], rows: Iterable[Sequence[Any]]
) -> Any:
    sheet, bold = book.add_worksheet(name), book.add_format({"bold": True, "bottom": 1})
    sheet.freeze_panes(1, 1)
    sheet.set_column(0, len(header) - 1, 16)
    for column, title in enumerate(header):
        sheet.write_string(0, column, title, bold)
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row):
            # `write` would make a formula of =… and {=…}, and a link of a URL.
            if isinstance(value, str):
                sheet.write_string(number, column, value)
            elif value is not None:
                sheet.write(number, column, value)
    return sheet
