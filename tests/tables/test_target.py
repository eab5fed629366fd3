import numpy as np
import pandas as pd
import polars as pl
import pytest

import haogua as hg

X = [[1], [2], [3], [4]]


@pytest.mark.parametrize(
    "y",
    [
        ["是", "是", "否", "否"],
        [True, True, False, False],
        [7, 7, -1, -1],
        [2.0, 2.0, 1.0, 1.0],
        [2**63 + 1] * 2 + [2**63] * 2,
    ],
)
@pytest.mark.parametrize("form", [list, np.array, pd.Series, pd.Categorical])
def test_labels_come_back_as_they_were(form, y, tmp_path):
    hg.save(hg.GradientBoostingClassifier().fit(X, form(y)), tmp_path / "model")
    predicted = hg.load(tmp_path / "model").predict(X).tolist()
    assert predicted == y
    assert type(predicted[0]) is type(y[0])


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (pl.Series(["a", None, "b", "b"]), None, "missing.*in 1 of the rows, first in row 2"),
        (["a"] * 4, None, 'only one class, "a"'),
        ([0.5, 1, 2, 3], None, "use a regressor"),
        ([0, 1, 0], None, "each of the 4 rows"),
        ([0, 1, 0, 1], [1, -1, 1, 1], "none of them negative"),
        ([0, 1, 0, 1], [1, np.nan, 1, 1], "finite"),
    ],
)
def test_unusable_targets_and_weights_are_refused(y, weights, message):
    with pytest.raises(hg.InputError, match=message):
        hg.GradientBoostingClassifier().fit(X, y, sample_weight=weights)


def test_a_mistyped_class_weight_is_refused():
    with pytest.raises(hg.InputError, match=r'"yse".*"no", "yes"'):
        hg.GradientBoostingClassifier(class_weight={"yse": 2}).fit(X, ["yes", "no"] * 2)
