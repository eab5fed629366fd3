"""What the opening of a report says, and what it leaves unsaid."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import haogua as hg
from haogua.workflows.predict.explain import row_working

RANDOM = np.random.default_rng(0)
DAYS = [dt.date(2020, 1, 1) + dt.timedelta(days) for days in range(200)]
X = pl.DataFrame({"day": DAYS, "size": RANDOM.normal(size=200), "noise": RANDOM.normal(size=200)})
REVERSING = (X["size"] > 0) ^ pl.Series(np.arange(200) >= 160)


def said(working):
    return " ".join(str(working).split())


@pytest.mark.parametrize(("name", "warned"), [("day", True), ("birth date", False)])
def test_a_fall_on_later_rows_is_given_with_both_figures_unless_they_are_only_younger(name, warned):
    page = hg.report(hg.NaiveBayes(), X.rename({"day": name}), REVERSING.alias("y"))
    assert ("On shuffled rows the accuracy would seem to be" in said(page)) == warned
    assert ("This result is for later days" in said(page)) == warned


def test_a_row_is_first_explained_by_its_strongest_cell():
    model = hg.LinearRegression().fit(X["size", "noise"], 3 * X["size"] + 0.1 * X["noise"])
    row = pl.DataFrame({"size": [-2.0], "noise": [1.0]})
    assert "Main reasons: size = -2 (lowers it), noise = 1 (raises it)." in said(row_working(model, row, 1))
