"""The commands. They import heavy libraries only when they run, so that `--help` is instant."""

from collections.abc import Sequence

import typer

from ladida.cli import console
from ladida.cli.audit import audit
from ladida.cli.cache import cache
from ladida.cli.edit import edit
from ladida.cli.evaluate import evaluate
from ladida.cli.export import export
from ladida.cli.generate import generate
from ladida.cli.inspect import inspect
from ladida.cli.options import Commands
from ladida.cli.outline import outline
from ladida.cli.rate import rate
from ladida.cli.report import report
from ladida.cli.reproduce import reproduce
from ladida.cli.serve import serve
from ladida.cli.train import train
from ladida.core.errors import LadidaError

app = typer.Typer(
    cls=Commands,
    help="Learns a kind of document from examples, then plans and writes new ones.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


for command in (inspect, train, generate, edit, serve, export, outline, evaluate, audit, report, reproduce, cache):
    app.command()(command)
app.add_typer(rate, name="rate")


def dispatch(arguments: Sequence[str]) -> int:
    """Runs the command that `arguments` name. Wrong input ends in one line and the status 2."""
    try:
        return app(list(arguments) or ["--help"], prog_name="ladida", standalone_mode=False) or 0
    except LadidaError as error:
        console.say(f"error: {error}")
        return 2
    except typer.TyperException as error:
        console.say(f"error: {error.format_message()} See --help.")
        return 2
