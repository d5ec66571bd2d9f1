"""Write schema.md beside this file."""

from pathlib import Path

from traplake.assets import FLOW
from traplake.lake.schema_page import schema_page

Path(__file__).with_name("schema.md").write_text(schema_page(FLOW), "utf-8")
