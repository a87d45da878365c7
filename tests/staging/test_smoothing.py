import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from wristsleep.core.settings.staging import SmoothingSettings
from wristsleep.core.stages import Stage
from wristsleep.staging.smoothing import apply_rules, blur

CODES = {"W": 0, "L": 1, "D": 2, "R": 3, "?": Stage.UNSCORED}


def smoothed(letters, **rules):
    stages = np.array([CODES[letter] for letter in letters], np.int8)
    names = {code: letter for letter, code in CODES.items()}
    return "".join(names[stage] for stage in apply_rules(stages, SmoothingSettings(**rules)))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("DDDWDDD", "DDDDDDD"),
        ("LLDLL", "LLLLL"),
        ("RRDRR", "RRRRR"),
        ("LLRLL", "LLLLL"),
        ("RRLRR", "RRRRR"),
        ("DDWWDD", "DDWWDD"),
        ("LLWLL", "LLWLL"),
        ("LLDWW", "LLDWW"),
        ("??D??", "??D??"),
        ("D", "D"),
    ],
)
def test_the_papers_rules(before, after):
    assert smoothed(before) == after


def test_each_rule_can_be_widened_or_turned_off():
    assert smoothed("DDWWDD", wake_in_deep=2) == "DDDDDD"
    assert smoothed("DDWDD", wake_in_deep=0) == "DDWDD"


@given(st.text("WLDR?", max_size=40))
def test_rules_keep_unscored_epochs_and_invent_no_stage(letters):
    result = smoothed(letters)
    assert [letter == "?" for letter in result] == [letter == "?" for letter in letters]
    assert set(result) <= set(letters)


def test_blurring_agrees_with_scipy_and_ignores_unknown_epochs():
    probabilities = np.random.default_rng(0).dirichlet(np.ones(4), 60)
    known = np.arange(60) < 50
    blurred = blur(probabilities, known, 2.0)
    expected = gaussian_filter1d(probabilities[:50], 2.0, axis=0, mode="constant", truncate=3)
    np.testing.assert_allclose(blurred[:50], expected / expected.sum(axis=1, keepdims=True))
