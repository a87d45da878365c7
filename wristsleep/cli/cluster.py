"""The option of the commands that can run on a cluster."""

import click

scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on this Dask cluster, whose workers see the input at the same path.",
)
