import re
import tomllib
from dataclasses import asdict
from pathlib import Path

import pytest

from wristsleep.core.errors import UsageError
from wristsleep.core.settings import Settings
from wristsleep.io.config import read_settings

CONFIGS = Path(__file__).parents[2] / "configs"


def test_default_toml_holds_every_setting_at_its_default():
    written = tomllib.loads((CONFIGS / "default.toml").read_text())
    assert {name: set(section) for name, section in written.items()} == {
        name: set(section) for name, section in asdict(Settings()).items()
    }
    assert read_settings(CONFIGS / "default.toml") == Settings()


def test_every_setting_has_a_comment():
    lines = (CONFIGS / "default.toml").read_text().splitlines()
    before = [lines[n - 1] for n, line in enumerate(lines) if re.match(r"\w+ = ", line)]
    assert before
    assert all(line.startswith("# ") for line in before)


def test_the_papers_configuration_adds_nothing_to_its_method():
    model = read_settings(CONFIGS / "beattie2017.toml").model
    assert (model.features, model.ranks, model.time_of_night, model.ridge) == (54, False, False, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[model]\nfeaturs = 3", "Did you mean 'features'"),
        ("[modle]", "Did you mean 'model'"),
        ("[model]\nclassifier = 'LDAA'", "cannot be 'LDAA'"),
        ("[model]\nfeatures = 2.5", "whole number"),
        ("[model]\nfeatures = true", "whole number"),
        ("[model]\nfeatures = 0", "from 1 to"),
        ("[model]\nridge = nan", "from 0 to"),
        ("[model]\ngroups = 'heart'", "a list"),
        ("[model]\ngroups = []", "is empty"),
        ("model = 3", "a table"),
        ("[model", "not valid"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, message):
    (tmp_path / "my.toml").write_text(text)
    with pytest.raises(UsageError, match=f"my.toml.*{message}"):
        read_settings(tmp_path / "my.toml")


def test_a_file_saved_by_notepad_is_read(tmp_path):
    (tmp_path / "my.toml").write_bytes(b"\xef\xbb\xbf[model]\r\nridge = 1\r\n")
    assert read_settings(tmp_path / "my.toml").model.ridge == 1.0
