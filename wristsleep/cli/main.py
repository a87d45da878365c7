"""The `wristsleep` command."""

import atexit
import gc
import importlib
import os
import sys

import click

from wristsleep.core.errors import UsageError, WristsleepError
from wristsleep.core.version import __version__

COMMANDS = (
    "demo",
    "extract",
    "train",
    "evaluate",
    "stage",
    "inspect",
    "beats",
    "simulate",
    "summarize",
    "compare",
    "effects",
    "architecture",
    "fragmentation",
    "variability",
)
"""Each is the `command` of the module of that name in this folder."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"wristsleep.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a pager closes.
        except (WristsleepError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(2 if isinstance(error, UsageError) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="wristsleep")
def main() -> None:
    """Sleep stages from wrist accelerometer and PPG recordings."""


def run() -> None:
    """Run a command as the whole of a process."""
    # The collector would otherwise sweep all through the libraries' imports, and again at exit.
    gc.set_threshold(100_000, 20, 20)
    atexit.register(gc.freeze)
    # Arrow's own allocator keeps memory that numpy cannot reuse, and is slow to claim it.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    main(prog_name="wristsleep")
