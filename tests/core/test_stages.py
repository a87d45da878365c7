import numpy as np
import pytest

from wristsleep.core.errors import WristsleepError
from wristsleep.core.hypnogram import Hypnogram
from wristsleep.core.stages import Stage, collapse

FIVE = np.array([Stage.WAKE, Stage.N1, Stage.N2, Stage.DEEP, Stage.REM, Stage.UNSCORED], np.int8)


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (5, "Wake N1 N2 Deep REM Unscored"),
        (4, "Wake Light Light Deep REM Unscored"),
        (3, "Wake NREM NREM NREM REM Unscored"),
        (2, "Wake Sleep Sleep Sleep Sleep Unscored"),
    ],
)
def test_stages_merge_into_coarser_schemes(classes, expected):
    assert [Stage(stage).label for stage in collapse(FIVE, classes)] == expected.split()


def test_stages_are_never_split():
    with pytest.raises(WristsleepError, match="only 3 classes"):
        collapse(np.array([Stage.NREM, Stage.REM], np.int8), 4)


def test_a_hypnogram_is_unscored_outside_its_span():
    found = Hypnogram(FIVE[:2], start_s=100).at(np.array([99.9, 100, 130, 160]))
    assert found.tolist() == [Stage.UNSCORED, Stage.WAKE, Stage.N1, Stage.UNSCORED]
