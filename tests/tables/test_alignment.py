import numpy as np
import pandas as pd
import pytest

import haogua as hg

X = pd.DataFrame({"area": np.random.default_rng(0).uniform(40, 140, 60)})
Y, SORTED = 3 * X["area"], X.sort_values("area")


@pytest.mark.parametrize(
    "call",
    [
        lambda: hg.LinearRegression().fit(SORTED, Y),
        lambda: hg.LinearRegression().fit({"area": SORTED["area"], "other": Y}, Y.to_numpy()),
        lambda: hg.Ridge("cv").fit(X, Y, groups=SORTED["area"] // 10),
        lambda: hg.BayesianLinearRegression().partial_fit(SORTED, Y),
        lambda: hg.DecisionTreeRegressor(pruning="reduced_error").fit(X, Y, X_val=SORTED, y_val=Y),
        lambda: hg.evaluate(hg.LinearRegression().fit(X, Y), SORTED, Y),
        lambda: hg.report(hg.LinearRegression().fit(X, Y), SORTED, Y),
        lambda: hg.evaluate_clusters(SORTED, Y > 200),
    ],
)
def test_the_same_labels_in_another_order_are_refused(call):
    with pytest.raises(hg.InputError, match="same pandas index labels"):
        call()


@pytest.mark.parametrize(
    ("table", "y"),
    [
        (SORTED, Y.loc[SORTED.index]),
        (SORTED.reset_index(drop=True), (3 * SORTED["area"]).reset_index(drop=True)),
        (X, Y.set_axis(X.index + 1)),
        (X.set_axis(pd.CategoricalIndex(X.index)), Y),
        (X.set_axis(X.index // 2), Y.set_axis(X.index // 2)),
    ],
    ids=["by label", "reset", "other labels", "another type", "repeated labels"],
)
def test_aligned_rows_are_paired_by_position(table, y):
    assert hg.LinearRegression().fit(table, y).coef_[0] == pytest.approx(3)
