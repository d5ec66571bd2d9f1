"""Write schema.md beside this file."""

from pathlib import Path

from traplake.assets import FLOW
from traplake.lake.schema_page import schema_page
from traplake.lake.tables.samples import PROBLEMS

Path(__file__).with_name("schema.md").write_text(schema_page([*FLOW.tables, PROBLEMS]), "utf-8")
