import math

import pytest

from wristsleep.core.errors import WristsleepError
from wristsleep.core.validity import Validity, count_exclusions, describe_exclusions

CUT = Validity("main", False, ("cut_short", "paced"))


@pytest.mark.parametrize("validity", [Validity(), Validity("nap"), CUT])
def test_cells_read_back_as_they_were_written(validity):
    assert Validity.from_cells(*validity.cells) == validity


def test_cells_that_a_spreadsheet_saved_are_read():
    assert Validity.from_cells("Main ", "TRUE", math.nan) == Validity()
    assert Validity.from_cells("main", 0.0, "cut_short; paced") == CUT
    with pytest.raises(WristsleepError, match="True or False"):
        Validity.from_cells("main", "perhaps", None)


def test_each_period_that_is_left_out_is_counted_once():
    nights = [Validity(flags=("paced",)), CUT, CUT, Validity("nap"), Validity(valid=False)]
    assert describe_exclusions(count_exclusions(nights)) == (
        "Sleep periods left out: 4 (cut_short 2, nap 1, not_valid 1)."
    )
    assert describe_exclusions(count_exclusions(nights[:1])) == ""
