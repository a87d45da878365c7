import subprocess
import sys
from pathlib import Path

from wristsleep.core.version import __version__


def test_the_citation_names_this_version():
    citation = Path(__file__).parents[1] / "CITATION.cff"
    assert f"version: {__version__}" in citation.read_text().splitlines()


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "wristsleep", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "pandas", "pyarrow", "joblib", "rich", "jinja2", "filelock"}
