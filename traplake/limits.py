"""Sizes past which input is refused. Each is far above real use; docs/inputs.md lists them."""

PIXELS = 500_000_000
LINE_BYTES = 16 * 2**20
SHEET_BYTES = 2**30
SHEET_COLUMNS = 200_000
POLYGON_POINTS = 1_000_000
JSON_DEPTH = 64
ARCHIVE_BYTES = 500 * 2**30
