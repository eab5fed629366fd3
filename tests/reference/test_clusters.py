import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import haogua as hg


@pytest.mark.parametrize("edition", [0, 1])
def test_the_kmeans_rounds_of_the_watermelon_book(reference_data, edition):
    folder = reference_data / "reference" / "watermelon"
    expected = json.loads((folder / "figures.json").read_text("utf-8"))["kmeans_4.0"][edition]
    X = hg.read_table(folder / "watermelon-4.0.csv").drop("编号")
    model = hg.KMeans(3, init=X[np.array(expected["initial_rows"]) - 1]).fit(X)
    assert model.n_iter_ == expected["rounds_including_the_unchanged_one"]
    assert model.inertia_ == pytest.approx(expected["final_sum_of_squares"])
    for number, name in (1, "first_round"), (model.n_iter_, "final"):
        shown = model.explain()["rounds"].filter(pl.col("round") == number)
        assert_allclose(shown.select(X.columns), expected[name]["means"])
        assert [json.loads(f"[{rows}]") for rows in shown["members"]] == expected[name]["clusters"]
