import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

import haogua as hg


@pytest.mark.parametrize(
    ("given", "bits"),
    [
        (0.5, 1),
        (0.25, 0.811),
        (1, 0),
        ([0.5, 0.5], 1),
        ([0.25, 0.75], 0.811),
        ([1.0, 0.0], 0),
        ([1 / 3] * 3, 1.585),
        ([0.33] * 3, 1.585),
        (pd.Series([0.25, 0.75]), 0.811),
        (["甲", "乙", "丙"], 1.585),
        ([0, 1], 1),
        ([True, False, False, False], 0.811),
        (pl.Series([0.0, 0.0, 0.0, 1.0]), 0.811),
        (["甲", None, "乙", np.nan], 1),
        ([2, 2.0, "2", 3], 0.811),
        ([[0.25, 0.25], [0.25, 0.25]], 2),
    ],
)
def test_entropy_of_coins_probabilities_and_columns(given, bits):
    assert hg.entropy(given) == pytest.approx(bits, abs=5e-4)


def test_the_loan_table():
    loan = hg.datasets.load("loan")
    y, columns = loan["类别"], [loan[name] for name in ("年龄", "有工作", "有自己的房子", "信贷情况")]
    assert hg.entropy(y) == hg.entropy(counts=[6, 9]) == pytest.approx(0.971, abs=5e-4)
    assert [hg.information_gain(y, x) for x in columns] == pytest.approx([0.083, 0.324, 0.420, 0.363], abs=5e-4)
    assert [hg.gain_ratio(y, x) for x in columns] == pytest.approx([0.052, 0.352, 0.433, 0.232], abs=6e-4)
    assert hg.gini(y, loan["有自己的房子"]) == pytest.approx(0.267, abs=5e-4)
    assert hg.gini(hg.datasets.load("buys_computer")["买电脑"]) == pytest.approx(0.459, abs=5e-4)


def test_columns_counts_and_joint_probabilities_agree_with_scipy_and_scikit_learn():
    random = np.random.default_rng(0)
    x = random.integers(5, size=300)
    y = (x + random.integers(3, size=300)) % 4
    table = stats.contingency.crosstab(x, y).count
    gain = mutual_info_score(x, y) / np.log(2)
    for arguments, keywords in ((y, x), {}), ((table / 300,), {}), ((), {"counts": table}):
        assert hg.information_gain(*arguments, **keywords) == pytest.approx(gain)
        assert hg.conditional_entropy(*arguments, **keywords) == pytest.approx(
            stats.entropy(table.sum(0), base=2) - gain
        )
        assert hg.gain_ratio(*arguments, **keywords) == pytest.approx(gain / stats.entropy(table.sum(1), base=2))
        assert hg.gini(*arguments, **keywords) == pytest.approx(1 - (table**2 / table.sum(1)[:, None]).sum() / 300)


def test_a_constant_gains_nothing_and_an_identifier_everything():
    y = np.arange(100_000)
    assert hg.gain_ratio(y, np.zeros(len(y))) == 0
    assert hg.information_gain(y, y) == pytest.approx(np.log2(len(y)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hg.entropy([0.3, 0.3]), "sum to 0.6"),
        (lambda: hg.entropy(1.5), "not negative"),
        (lambda: hg.entropy(np.array([0.0, 1.0])), "labels or probabilities"),
        (lambda: hg.entropy([]), "at least one cell"),
        (lambda: hg.entropy([None, None]), "nothing to count"),
        (lambda: hg.entropy(), "either"),
        (lambda: hg.entropy(counts=["a"]), "finite numbers"),
        (lambda: hg.information_gain(["a", "b"]), "Two columns"),
        (lambda: hg.information_gain(["a", "b"], ["c"]), "same length"),
        (lambda: hg.information_gain(["a", "b"], [0.3, 0.4]), "threshold"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(hg.InputError, match=message):
        call()
