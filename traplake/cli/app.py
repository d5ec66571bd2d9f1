"""The Typer app that commands register on. Commands import the library inside their functions."""

from pathlib import Path
from typing import Annotated

import typer
from typer.core import TyperGroup

_IN_ORDER_OF_USE = ("demo", "init", "reference", "check", "run", "sql", "report", "export", "ui")


class _Commands(TyperGroup):
    def list_commands(self, ctx: object) -> list[str]:
        return [name for name in dict.fromkeys([*_IN_ORDER_OF_USE, *self.commands]) if name in self.commands]


app = typer.Typer(
    cls=_Commands,
    name="traplake",
    help="Count the individuals of each taxon in bulk insect samples, from photos and DNA.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

StudyDirectory = Annotated[
    Path, typer.Argument(metavar="DIR", help="The study's folder.", show_default=False)
]


def say(message: str) -> None:
    """A message for the user. Results go to stdout; this does not."""
    typer.echo(message, err=True)
