"""The manual's commands, queries and links are real."""

import os
import re
import shlex
from pathlib import Path

import pytest
import typer

from traplake.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    """Each fenced block's language and text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(text):
    lines = (
        shlex.split(line, comments=True)
        for line in text.replace("\\\n", " ").splitlines()
        if line.startswith("traplake ")
    )
    return [words[1:] for words in lines]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: os.path.relpath(page, ROOT))
def test_commands_options_and_links_exist(page):
    known = typer.main.get_command(app).commands
    for name, *words in (command for _, text in blocks(page) for command in commands(text)):
        options = {option for parameter in known[name].params for option in parameter.opts}
        assert {word for word in words if re.fullmatch(r"--[\w-]+", word)} <= options
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8")):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_schema_page_is_current():
    from traplake.assets import FLOW
    from traplake.lake.schema_page import schema_page

    assert (ROOT / "docs" / "schema.md").read_text("utf-8") == schema_page(FLOW), "run `make docs`"
