"""The worked examples of chapter 4 of Zhou Zhihua's 机器学习."""

import json

import polars as pl
import pytest

import haogua as hg


@pytest.fixture
def figures(reference_data):
    return json.loads((reference_data / "reference/watermelon/figures.json").read_text("utf-8"))


@pytest.fixture
def melons(reference_data):
    def load(version):
        table = pl.read_csv(reference_data / f"reference/watermelon/watermelon-{version}.csv")
        return table.drop("编号", "好瓜"), table["好瓜"].cast(pl.Enum(["是", "否"]))

    return load


def computed(figures):
    return pytest.approx({name: figure["computed"] for name, figure in figures.items()}, abs=1e-12)


def at_node(working, node, figure):
    return dict(working["gains"].filter(node=node).drop_nulls("gain").select("column", figure).iter_rows())


def test_gains(figures, melons):
    expected, (X, y) = figures["information_gain_2.0"], melons("2.0")
    working = hg.ID3Classifier().fit(X, y).explain()
    nodes = working["nodes"]
    assert (nodes["entropy"][0], nodes["column"][0]) == (pytest.approx(expected["entropy"]["computed"]), "纹理")
    for figure, key in ("gain", "root"), ("split_information", "intrinsic_value"), ("gain_ratio", "gain_ratio"):
        assert at_node(working, 0, figure) == computed(expected[key])
    assert at_node(working, nodes.filter(test="纹理 = 清晰")["node"].item(), "gain") == computed(
        expected["under_纹理=清晰"]
    )
    assert {x.name: hg.gain_ratio(y, x) for x in X} == computed(expected["gain_ratio"])


@pytest.mark.parametrize("tree", [hg.ID3Classifier, hg.C45Classifier])
def test_missing_cells(figures, melons, tree):
    expected, (X, y) = figures["missing_values_2.0a"], melons("2.0a")
    model = tree(pruning=None).fit(X, y)
    assert at_node(model.explain(), 0, "gain") == computed(expected["root"])
    assert {x.name: hg.information_gain(y, x) for x in X} == computed(expected["root"])
    for number in expected["rows_missing_纹理"]:
        path = model.explain_prediction(X[number - 1])["path"].filter(column=expected["root_split"])
        shares = {test.removeprefix("纹理 = "): share for test, share in path.select("test", "share").iter_rows()}
        assert shares == pytest.approx(expected["their_branch_weights"])


def test_thresholds(figures, melons):
    working = hg.ID3Classifier().fit(*melons("3.0")).explain()
    for name, expected in figures["continuous_3.0"].items():
        assert {figure: at_node(working, 0, figure)[name] for figure in expected} == computed(expected)


def nested(nodes, number=0):
    node = nodes.filter(node=number).row(0, named=True)
    if node["column"] is None:
        return node["prediction"]
    branches = nodes.filter(parent=number).select("node", "test").iter_rows()
    return {node["column"]: {test.partition(" = ")[2]: nested(nodes, child) for child, test in branches}}


@pytest.mark.parametrize(
    ("name", "pruning"), [("unpruned", None), ("pre_pruned", "validation"), ("post_pruned", "reduced_error")]
)
def test_pruning(figures, melons, name, pruning):
    expected, (X, y) = figures["pruning_2.0"], melons("2.0")
    training, validation = ([number - 1 for number in expected[part]] for part in ("train", "validation"))

    def fit(X):
        rows = {"X_val": X[validation], "y_val": y[validation]} if pruning else {}
        model = hg.ID3Classifier(pruning=pruning).fit(X[training], y[training], **rows)
        return model.explain(), round(7 * model.score(X[validation], y[validation]))

    working, correct = fit(X.select("脐部", pl.exclude("脐部")))
    assert (nested(working["nodes"]), correct) == (expected[name]["tree"], expected[name]["validation_correct"])
    assert at_node(working, 0, "gain") == pytest.approx(expected["root_gains"])
    if pruning:
        accuracies = [expected[tree]["validation_accuracy"]["computed"] for tree in ("single_leaf", "unpruned", name)]
        assert working["validation"]["accuracy"].to_list() == pytest.approx(accuracies)
    assert fit(X)[1] == expected["validation_correct_if_ties_go_in_column_order"][name]
