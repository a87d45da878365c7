"""The option of the commands that can run on a cluster."""

import click

scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run on several nodes: `slurm` inside a SLURM job, or a Dask scheduler's tls:// address.",
)
