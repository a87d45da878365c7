import numpy as np
import pytest

from wristsleep.core.covariates import column_names, covariate_names, typed_column
from wristsleep.core.errors import WristsleepError
from wristsleep.dynamics.terms import column_terms


@pytest.mark.parametrize("cells", ["0 5 10 1O", "0 10 1O", "10 1o", "31 45 52 unknown", "5 1l.5"])
def test_a_word_among_numbers_is_a_typing_error(cells):
    with pytest.raises(WristsleepError, match=f"'{cells.split()[-1]}' in 'mg' is not a number"):
        typed_column("mg", np.array(cells.split()))


@pytest.mark.parametrize("cells", ["placebo 5 10 20", "1 2 3+", "I II 3", "01 02 03", "1a 1b 2"])
def test_categories_may_look_like_numbers(cells):
    assert typed_column("arm", np.array(cells.split())).tolist() == cells.split()


def test_numbers_padded_with_zeros_are_numbers_if_most_are_not_padded():
    assert typed_column("hour", np.array(["09", "10", "11", "12,5"])).tolist() == [9, 10, 11, 12.5]


@pytest.mark.parametrize("names", [["age", "status"], ["status", "covariate_status", "device"]])
def test_a_name_that_clashes_gets_a_prefix_and_is_read_back_without_it(names):
    own = ["status", "device", "epochs"]
    headers = column_names(names, own)
    assert len({*own, *headers.values()}) == len(own) + len(names)
    assert covariate_names([*own, *headers.values()], own) == {h: n for n, h in headers.items()}


@pytest.mark.parametrize(
    ("values", "centres"),
    [([30, 40, 80], [0, 40, 40]), ([0, 5, 20], [0, 5, 0]), ([1, 2, 2], [0, 1, 1])],
)
def test_a_number_is_centred_on_its_median_or_the_lower_of_two_values(values, centres):
    rules = ("never", "always", "distant")
    assert [column_terms("x", np.array(values, float), r)[0].centre for r in rules] == centres
