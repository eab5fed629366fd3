"""The classroom tables' working, and printed rules that route rows as the model does."""

import datetime as dt
import re
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import haogua as hg
from cases import mixed_table, target_for

TREES = [hg.ID3Classifier(), hg.C45Classifier(), hg.DecisionTreeClassifier("entropy"), hg.DecisionTreeRegressor()]
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def table(name):
    whole = hg.datasets.load(name).drop("ID", strict=False)
    return whole[:, :-1], whole[:, -1]


def at_node(model, node, figure):
    gains = model.explain()["gains"].filter(node=node).drop_nulls("gain")
    return dict(gains.select("column", figure).iter_rows())


def about(*values, **named):
    return pytest.approx(named or list(values), abs=6e-4)


def test_loan():
    id3, c45, cart = (clone(tree).fit(*table("loan")) for tree in (*TREES[:2], hg.DecisionTreeClassifier()))
    working = id3.explain()
    assert working["levels"]["entropy"].to_list() == about(0.971, 0.971 - 0.420, 0)
    assert at_node(id3, 0, "gain") == about(年龄=0.083, 有工作=0.324, 有自己的房子=0.420, 信贷情况=0.363)
    assert at_node(c45, 0, "gain_ratio") == about(年龄=0.052, 有工作=0.352, 有自己的房子=0.433, 信贷情况=0.232)
    under = working["nodes"].filter(test="有自己的房子 = 否")["node"].item()
    assert at_node(id3, under, "gain") == about(年龄=0.252, 有工作=0.918, 信贷情况=0.474)
    assert working["rules"].select("rule", "prediction", "probability").rows() == [
        ("有自己的房子 = 否 and 有工作 = 否", "否", 1),
        ("有自己的房子 = 否 and 有工作 = 是", "是", 1),
        ("有自己的房子 = 是", "是", 1),
    ]
    root = cart.explain()["gains"].filter(node=0, outcome="chosen")
    assert (root["column"].item(), [root["gini"].item()]) == ("有自己的房子", about(0.267))
    outcomes = c45.explain()["gains"].filter(node=0)["outcome"].to_list()
    assert outcomes == ["below_average", "lower_ratio", "chosen", "lower_ratio"]


def test_buys_computer():
    cart, id3 = (tree.fit(*table("buys_computer")) for tree in (hg.DecisionTreeClassifier(), hg.ID3Classifier()))
    assert [cart.explain()["nodes"]["gini"][0]] == about(0.459)
    assert at_node(cart, 0, "gini") == about(年龄=0.357, 学生=0.367, 信用=0.429, 收入=0.443)
    assert cart.explain()["gains"].filter(node=0, outcome="chosen")["test"].item() == "年龄 = 31 - 40"
    assert at_node(id3, 0, "gain") == about(年龄=0.247, 收入=0.029, 学生=0.152, 信用=0.048)


def test_watermelon_tie():
    gains = hg.ID3Classifier().fit(*table("watermelon")).explain()["gains"].select("column", "gain", "outcome")
    assert gains.rows() == [("色泽", 0, "lower_gain"), ("根蒂", 1, "chosen"), ("敲击声", 1, "tied")]


def test_regression_tree():
    X, y = table("regression_tree")
    model = hg.DecisionTreeRegressor(max_depth=1).fit(X, y)
    thresholds, nodes = model.explain(X, y, node=0)["thresholds"], model.explain()["nodes"]
    expected = [22.65, 17.70, 12.19, 7.38, 3.36, 5.07, 10.05, 15.18, 21.33]
    assert thresholds["squared_error"].to_list() == pytest.approx(expected, abs=5e-3)
    assert thresholds["left_mean"][7] == pytest.approx(6.06, abs=5e-3)
    assert (nodes["squared_error"][0], nodes["threshold"][0]) == pytest.approx((27.63, 5.5), abs=5e-3)
    assert nodes["prediction"][1:].to_list() == pytest.approx([5.06, 8.18], abs=5e-3)


@pytest.mark.parametrize("tree", TREES, ids=repr)
def test_a_replay_repeats_the_fit_and_lists_every_threshold(tree):
    X, score = mixed_table(200)
    y = target_for(tree, score)
    model = clone(tree).fit(X, y)
    kept = model.explain()["gains"]
    for node in kept["node"].unique().sort()[:4]:
        working = model.explain(X, y, node=node)
        assert working["gains"]["outcome"].to_list() == kept.filter(node=node)["outcome"].to_list()
        assert working["gains"]["gain"].fill_null(-1).to_list() == pytest.approx(
            kept.filter(node=node)["gain"].fill_null(-1)
        )
        listed = working["gains"].drop_nulls("threshold").join(working["thresholds"], ["column", "threshold"], "left")
        assert len(listed) > 2
        assert listed["gain_right"].to_list() == pytest.approx(listed["gain"].to_list(), abs=1e-8)
        assert "warning" not in str(working.to_dict())
    root = model.explain(X, y)
    assert len(root["thresholds"].filter(column="工龄")) == X["工龄"].n_unique() - 1
    assert dict(root["branches"].select("level", "rows").iter_rows()) == dict(X["色泽"].value_counts().iter_rows())
    assert root.to_html("zh") != root.to_html("en")
    assert "warning" in str(model.explain(X[:50], y[:50]).to_dict())


def test_a_replay_leaves_out_the_rows_that_were_held_out():
    X, y = mixed_table(200)
    model = hg.DecisionTreeRegressor(pruning="reduced_error").fit(X, y)
    assert model.explain(X, y)["gains"].equals(model.explain()["gains"].filter(node=0))


def passes(test, row):
    """Read one printed test as a person would."""
    if match := re.fullmatch(r"\((.*) or missing\)", test):
        return row[re.search(r"[a-z]+_", test)[0]] is None or passes(match[1], row)
    name = re.search(r"[a-z]+_", test)[0]
    if "missing" in test or (cell := row[name]) is None:
        return test == f"{name} is {'missing' if row[name] is None else 'not missing'}"
    if match := re.fullmatch(r"\w+ ([=≠∈∉]) \{?(.*?)\}?", test):
        return (str(cell) in match[2].split(", ")) == (match[1] in "=∈")
    if "weekday of" in test:
        cell, parse = cell.weekday(), WEEKDAYS.index
    elif "month of" in test:
        cell, parse = cell.day if "day of the" in test else cell.month, int
    elif "time of day" in test:
        cell, parse = cell.time(), dt.time.fromisoformat
    elif isinstance(cell, dt.timedelta):
        cell, parse = (dt.datetime.min + cell).time(), lambda text: dt.time.fromisoformat(f"0{text}")
    else:
        parse = getattr(type(cell), "fromisoformat", float if isinstance(cell, float) else Decimal)
    lower = re.fullmatch(r"(.*) < .*", test) or re.fullmatch(r".* > (.*)", test)
    upper = re.fullmatch(r".* ≤ (.*)", test)
    return (not lower or cell > parse(lower[1])) and (not upper or cell <= parse(upper[1]))


def awkward_columns(n_rows):
    random = np.random.default_rng(0)
    start = np.datetime64("2024-02-20T00:00:00")
    return {
        "close_": random.choice([0.30001, 0.30004, 0.1 + 0.2, 0.3], n_rows),
        "normal_": random.normal(size=n_rows),
        "tiny_": random.integers(9, size=n_rows) * 1e-9,
        "single_": random.integers(99, size=n_rows).astype(np.float32) / 10,
        "huge_": 2**62 + random.integers(50, size=n_rows),
        "flag_": random.random(n_rows) < 0.5,
        "few_": random.choice(list("abcde"), n_rows),
        "many_": pl.Series(
            [f"v{code}" for code in random.integers(30, size=n_rows)], dtype=pl.Enum([f"v{n}" for n in range(900)])
        ),
        "date_": np.datetime64("2024-02-20") + random.integers(400, size=n_rows),
        "moment_": (start + random.integers(200_000, size=n_rows)).astype("M8[ms]"),
        "clock_": [dt.time(9, minute, second) for minute, second in random.integers(6, size=(n_rows, 2)).tolist()],
        "wait_": random.integers(30_000, size=n_rows).astype("m8[ms]"),
    }


@pytest.mark.parametrize(
    "tree", [*TREES[:1], hg.C45Classifier(min_samples_leaf=1, pruning=None), *TREES[2:3]], ids=repr
)
@pytest.mark.parametrize("name", [*awkward_columns(1), "all"])
def test_printed_rules_route_every_row_as_the_model_does(tree, name):
    X, random = pl.DataFrame(awkward_columns(120)), np.random.default_rng(1)
    X = X.drop("wait_") if name == "all" else X.select(name)
    y = random.integers(3, size=120)
    y = np.where(random.random(120) < 0.8, y[X[:, -1].to_physical().rank("dense").to_numpy() - 1], y)
    if isinstance(tree, hg.DecisionTreeClassifier):
        X = X.select(own.scatter(np.flatnonzero(random.random(120) < 0.1), None) for own in X)
    model = clone(tree).fit(X, y)
    rules = model.explain()["rules"].select("node", "rule").rows()
    for row, leaf in zip(X.iter_rows(named=True), model.apply(X), strict=True):
        met = [
            node for node, rule in rules if rule == "any row" or all(passes(test, row) for test in rule.split(" and "))
        ]
        assert met == [leaf]


def test_thresholds_are_short_decimals():
    for tree, test in (hg.DecisionTreeClassifier(), "x ≤ 0.300025"), (hg.C45Classifier(), "x ≤ 0.30001"):
        assert tree.fit({"x": [0.30001] * 3 + [0.30004] * 3}, list("aaabbb")).explain()["gains"]["test"][0] == test


@pytest.mark.parametrize(
    ("lower", "upper", "printed"),
    [
        (0.36, 0.403, "0.4"),
        (86, 87, "86"),
        (0, 1, "0"),
        (0, 1000, "500"),
        (-2.71, -2.69, "-2.7"),
        (0.0213, 0.0217, "0.0215"),
    ],
)
def test_a_rule_has_the_fewest_digits_and_the_model_keeps_the_midpoint(lower, upper, printed):
    tree = hg.DecisionTreeClassifier().fit({"x": [lower, upper]}, ["a", "b"])
    working = tree.explain()
    assert working["rules"]["rule"][0] == f"x ≤ {printed}"
    assert [working["nodes"]["threshold"][0], tree.tree_.threshold[0]] == pytest.approx([(lower + upper) / 2] * 2)


@pytest.mark.parametrize(
    "tree", [*TREES[1:], hg.DecisionTreeClassifier(pruning="reduced_error", random_state=0)], ids=repr
)
def test_no_shorter_threshold_would_separate_the_rows_of_a_node(tree):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3)) * [1, 1000, 0.001]
    y = target_for(tree, X @ [1, 0.001, 1000] + random.normal(size=300))
    X[random.random(X.shape) < 0.05] = np.nan
    model = clone(tree).fit(X, y)
    nodes, reached = model.explain()["nodes"], model.decision_path(X).toarray() > 0
    for node, name, exact in nodes.drop_nulls("threshold").select("node", "column", "threshold").rows():
        printed = Decimal(re.search(r"≤ ([-\d.e]+)", nodes.filter(parent=node)["test"][0])[1]).normalize()
        cells = X[reached[:, node], int(name[1:])]
        assert ((cells <= float(printed)) == (cells <= exact)).all()
        if (digits := len(printed.as_tuple().digits)) > 1:
            for shorter in (Context(digits - 1, way).plus(printed) for way in (ROUND_FLOOR, ROUND_CEILING)):
                assert ((cells <= float(shorter)) != (cells <= exact)).any()


def test_a_new_row_between_the_rounded_and_the_exact_threshold_is_shown_the_exact_one():
    tree = hg.DecisionTreeClassifier().fit({"x": [0.36, 0.403]}, ["a", "b"])
    tests = [tree.explain_prediction({"x": x})["path"]["test"][1] for x in (0.37, 0.39, 0.41)]
    assert tests == ["x ≤ 0.4", "x > 0.3815", "x > 0.4"]


def test_a_row_with_a_missing_cell_is_shown_going_down_every_branch():
    model = hg.ID3Classifier().fit(*table("loan"))
    working = model.explain_prediction({"年龄": "青年", "有工作": "否", "有自己的房子": None, "信贷情况": "好"})
    path = dict(working["path"].drop_nulls("test").select("test", "share").iter_rows())
    assert path == pytest.approx({"有自己的房子 = 否": 0.6, "有自己的房子 = 是": 0.4, "有工作 = 否": 0.6})
    assert working["probabilities"]["probability"].to_list() == pytest.approx([0.6, 0.4])


def test_a_picture_keeps_users_text_as_text_and_a_large_tree_its_path(tmp_path):
    random = np.random.default_rng(0)
    X = pl.DataFrame({'<script>"&': random.random(1500)})
    model = hg.DecisionTreeRegressor().fit(X, random.random(1500))
    assert model.to_svg(tmp_path / "树.svg", lang="zh", max_nodes=7) == (tmp_path / "树.svg").read_text("utf-8")
    texts = list(ElementTree.parse(tmp_path / "树.svg").getroot().itertext())
    assert '<script>"&？' in texts
    assert sum(text.startswith("#") for text in texts) == 7
    assert f"#{model.apply(X[0])[0]}, rows: 1" in model.explain_prediction(X[0]).to_text()
