from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from wristsleep.report.page import Facts, Figure, Page, PageTable, Section, Text, number, render
from wristsleep.report.style import drawn, new_figure


@drawn
def titled(title):
    figure, (axes,) = new_figure()
    axes.semilogy([1, 1000])
    axes.set_title(title)
    return figure


def test_a_users_text_stays_text_wherever_it_stands():
    name = "<b>x</b>"
    blocks = [
        Text(name),
        Facts([(name, name, name)]),
        PageTable("", pd.DataFrame({name: [name]}), name),
        Figure("", titled(name), name),
    ]
    html = render(Page(name, [Section(name, blocks)], name))
    assert "<b>" not in html
    assert html.count("&lt;b&gt;x&lt;/b&gt;") == 13


def test_text_in_a_figure_is_never_a_formula_and_may_be_in_any_script():
    texts = list(ElementTree.fromstring(titled(r"$\frac$ 夜")).itertext())
    assert {r"$\frac$ 夜", "1000"} <= set(texts)


def test_a_figure_is_the_same_whatever_the_callers_style_and_leaves_that_alone():
    first = titled("a")
    with matplotlib.rc_context({"lines.linewidth": 9, "figure.facecolor": "red"}):
        assert titled("a") == first
        assert matplotlib.rcParams["lines.linewidth"] == 9


@pytest.mark.parametrize(
    ("value", "spec", "text"),
    [
        (np.nan, ".1f", "undefined"),
        (None, "", "undefined"),
        (pd.NA, "", "undefined"),
        (-0.01, "+.1f", "0.0"),
        (0.12345, "", "0.123"),
        (12345.6, "", "12,346"),
        (np.True_, "", "yes"),
    ],
)
def test_values_are_shown_as_a_reader_expects(value, spec, text):
    assert number(value, spec) == text


def test_a_long_table_is_cut_and_says_so():
    html = render(Page("", [], lead=[PageTable("", pd.DataFrame({"n": range(2000)}), most_rows=5)]))
    assert html.count("<td") == 5
    assert "The first 5 of 2,000 rows" in html
