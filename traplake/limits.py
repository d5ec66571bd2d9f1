"""Sizes past which input is refused. Each is far above real use; docs/inputs.md lists them."""

PIXELS = 500_000_000
LINE_BYTES = 16 * 2**20
SHEET_BYTES = 2**30
SHEET_COLUMNS = 200_000
POLYGON_POINTS = 1_000_000
JSON_DEPTH = 200
ARCHIVE_BYTES = 500 * 2**30
MASK_RUNS = 10_000_000
POLYGON_PERIMETER_PX = 2_000_000
