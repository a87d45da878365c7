import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from wristsleep.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings. Tests that need it are skipped without it."""
    if not os.environ.get("WRISTSLEEP_DATA"):
        pytest.skip("WRISTSLEEP_DATA is not set")
    return Path(os.environ["WRISTSLEEP_DATA"]).resolve()


@pytest.fixture(scope="session")
def cli():
    """Run a command in this process. An exception that would show a traceback fails the test."""

    def run(*arguments):
        return CliRunner().invoke(main, [str(word) for word in arguments], catch_exceptions=False)

    return run
