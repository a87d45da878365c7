"""The manual's examples run, and the commands and pages that it names exist."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from wristsleep.cli.main import main

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))

# One process per page, so that a Python block sees the names of those before it.
RUNNER = """
import json, subprocess, sys
names = {"__name__": "__main__"}
for language, code in json.loads(sys.argv[1]):
    if language == "python":
        exec(code, names)
    else:
        subprocess.run(["bash", "-e", "-c", code], check=True)
"""


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, code) for language, code in found if language in languages]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=[page.name for page in pages])


@each([page for page in MANUAL if blocks(page, "python", "sh")])
def test_the_examples_run_in_an_empty_folder(page, tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    environment.pop("WRISTSLEEP_DATA", None)
    done = subprocess.run(
        [sys.executable, "-c", RUNNER, json.dumps(blocks(page, "python", "sh"))],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    assert "Warning:" not in done.stderr


@each([ROOT / "README.md", *MANUAL])
def test_the_commands_and_options_in_the_other_examples_exist(page):
    code = "".join(code for _, code in blocks(page, "console", "bash")).replace("\\\n", " ")
    for line in re.findall(r"^(?:\$ )?(?:uv run )?wristsleep (?![\d=])([^|&>;\n]*)", code, re.M):
        words, command = shlex.split(line, comments=True), main
        context = click.Context(main, **main.context_settings)
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.get_command(context, words.pop(0))
            assert command, line
        known = {name for p in command.get_params(context) for name in p.opts + p.secondary_opts}
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= known, line


@each([ROOT / "README.md", *MANUAL])
def test_links_lead_to_files_that_exist(page):
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)[^)]*\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
