"""Run the command line as `python -m wristsleep`."""

from wristsleep.cli.main import run

run()
