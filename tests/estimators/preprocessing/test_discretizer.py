import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_iris
from sklearn.preprocessing import KBinsDiscretizer
from sklearn.tree import DecisionTreeClassifier

import haogua as hg


@pytest.mark.parametrize(("ours", "theirs"), [("width", "uniform"), ("frequency", "quantile")])
def test_agrees_with_scikit_learn(ours, theirs):
    training, new = np.random.default_rng(0).lognormal(size=(2, 200, 3))
    expected = KBinsDiscretizer(4, encode="ordinal", strategy=theirs).fit(training).transform(new)
    np.testing.assert_array_equal(hg.Discretizer(ours, n_bins=4).fit(training).transform(new), expected)


def test_ties_leave_no_bin_empty():
    cutter = hg.Discretizer("frequency").fit(np.c_[[0] * 16 + [1, 2, 3, 4]])
    assert cutter.explain()["bins"]["rows"].to_list() == [16, 4]


def test_a_value_on_a_round_edge_is_in_the_bin_that_starts_there():
    out = hg.Discretizer(n_bins=10).fit_transform(pl.DataFrame({"x": [0.0, 0.3, 0.7, 1.0]}))
    assert out["x"].to_list() == ["<0.1", "[0.3, 0.4)", "[0.7, 0.8)", "≥0.9"]


def test_names_have_the_digits_that_tell_the_rows_apart():
    out = hg.Discretizer("frequency", n_bins=2).fit_transform(pl.DataFrame({"x": [0.30001, 0.30005]}))
    assert out["x"].to_list() == ["<0.30003", "≥0.30003"]


def test_entropy_cuts_where_a_best_first_tree_does():
    random = np.random.default_rng(0)
    X = random.random((300, 1))
    y = (X[:, 0] * 3 + random.normal(0, 0.4, 300)).astype(int)
    tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=5).fit(X, y).tree_
    cuts = hg.Discretizer("entropy", n_bins=5).fit(X, y).explain()["cuts"]["cut"]
    np.testing.assert_allclose(cuts, np.sort(tree.threshold[tree.feature >= 0]), rtol=1e-6)


def test_the_description_length_rule_gives_the_known_cuts_of_iris_and_none_of_noise():
    X, y = load_iris(return_X_y=True)
    X = np.c_[X, np.random.default_rng(0).random(150)]
    cuts = hg.Discretizer("entropy").fit(X, y).explain()["cuts"]
    np.testing.assert_allclose(cuts["cut"], [5.55, 6.15, 2.95, 3.35, 2.45, 4.75, 0.8, 1.75])


@pytest.mark.parametrize("method", ["width", "frequency", "entropy"])
def test_a_weight_of_two_is_the_row_twice(method):
    weighted = hg.Discretizer(method, n_bins=3).fit(np.c_[[1, 2, 3, 1000]], [0, 1, 0, 1], sample_weight=[2, 1, 3, 0])
    repeated = hg.Discretizer(method, n_bins=3).fit(np.c_[[1, 1, 2, 3, 3, 3]], [0, 0, 1, 0, 0, 0])
    assert weighted.explain().to_dict() == repeated.explain().to_dict()


def test_given_edges_and_names_make_an_ordered_category_of_that_column_alone():
    table = pd.DataFrame({"年龄": [18, 30, 59.9, 60, None], "收入": range(5)})
    cutter = hg.Discretizer(edges={"年龄": [30, 60]}, names={"年龄": ["青年", "中年", "老年"]})
    ages = pd.Categorical(["青年", "中年", "中年", "老年", None], ["青年", "中年", "老年"], ordered=True)
    pd.testing.assert_frame_equal(cutter.fit_transform(table), table.assign(年龄=ages))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"edges": [60, 30]}, "rising order"),
        ({"edges": [0, 30, 60, 120], "names": ["青", "中", "老"]}, "two edges make three bins"),
        ({"hierarchy": {"x": {"甲": ["a"], "乙": ["a"]}}}, "two parents"),
        ({"hierarchy": {"x": "省"}}, "map each level"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(hg.InputError, match=message):
        hg.Discretizer(**settings).fit(pl.DataFrame({"x": [1, 2]}))


def test_levels_go_up_a_hierarchy_even_if_training_lacked_them(tmp_path):
    steps = [{"浙江": ["杭州", "宁波"], "成都": "四川"}, {"浙江": "华东", "四川": "西南"}]
    cutter = hg.Discretizer(hierarchy={"城市": steps}).fit(pl.DataFrame({"城市": ["杭州"], "x": [1.5]}))
    hg.save(cutter, tmp_path / "cutter")
    with pytest.warns(hg.HaoguaWarning, match='no parent for "拉萨", left'):
        out = hg.load(tmp_path / "cutter").transform(pl.DataFrame({"城市": [" 宁波", "成都", None, "拉萨"], "x": 1.5}))
    assert out.to_dict(as_series=False) == {"城市": ["华东", "西南", None, "拉萨"], "x": [1.5] * 4}
