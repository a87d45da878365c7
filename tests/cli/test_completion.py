import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("e", {"effects", "evaluate", "extract"}),
        ("extract --sch", {"--scheduler"}),
        ("extract study --config missing.toml --j", {"--jobs"}),
        ("variability t", {"trend"}),
    ],
)
def test_bash_completes_commands_and_options(typed, offered):
    script = f"""
        eval "$(_WRISTSLEEP_COMPLETE=bash_source wristsleep)"
        COMP_WORDS=(wristsleep {typed}) COMP_CWORD={len(typed.split())}
        _wristsleep_completion wristsleep
        echo "${{COMPREPLY[@]}}"
    """
    done = subprocess.run(["bash", "-c", script], env=ENVIRONMENT, capture_output=True, text=True)
    assert (set(done.stdout.split()), done.stderr) == (offered, "")


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_their_script(shell):
    environment = ENVIRONMENT | {"_WRISTSLEEP_COMPLETE": f"{shell}_source"}
    script = subprocess.check_output(["wristsleep"], env=environment, text=True)
    assert f"_WRISTSLEEP_COMPLETE={shell}_complete" in script
