"""Files fetched from public services."""

from traplake.lake.schema import Table
from traplake.lake.tables.common import URI

DOWNLOADS = Table("downloads", "One row per downloaded file.", key=("uri",), columns=(URI,))
