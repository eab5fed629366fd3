"""What boosting and forests have in common."""

import numpy as np
import polars as pl
import pytest

import haogua as hg
from cases import mixed_table, target_for
from cases.naive_trees import expected_value, shapley_values

CLASSIFIERS = [hg.GradientBoostingClassifier, hg.RandomForestClassifier]


@pytest.mark.parametrize("classifier", CLASSIFIERS)
@pytest.mark.parametrize(
    "values",
    [[20250303, 20250304, 20250305], [2e-9, 5e-9, 6e-9], [0.30001, 0.30004, 0.30005], [2**60, 2**60 + 1, 2**60 + 2]],
)
def test_close_values_are_told_apart(classifier, values):
    X, y = pl.DataFrame({"x": values * 7}), ["a", "b", "c"] * 7
    assert classifier(random_state=0).fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_split_on_missingness(classifier):
    X, y = [[4], [4], [4], [None], [None], [None]], [0, 0, 0, 1, 1, 1]
    assert classifier(random_state=0).fit(X, y).predict([[3], [5], [None]]).tolist() == [0, 0, 1]


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_a_missing_cell_goes_with_the_majority_if_training_had_none(classifier):
    for y in [0] * 5 + [1] * 20, [1] * 20 + [0] * 5:
        assert classifier(random_state=0).fit(np.arange(25.0)[:, None], y).predict([[np.nan]]) == 1


@pytest.mark.parametrize("regressor", [hg.GradientBoostingRegressor, hg.RandomForestRegressor])
def test_the_target_s_unit_does_not_matter(regressor):
    X, y = mixed_table(200)
    expected = regressor(20, random_state=0).fit(X, y).predict(X)
    for unit in 2.0**-100, 2.0**100:
        np.testing.assert_allclose(regressor(20, random_state=0).fit(X, y * unit).predict(X), expected * unit)


@pytest.mark.parametrize(
    "name",
    [f"{family}{task}" for family in ("GradientBoosting", "RandomForest") for task in ("Classifier", "Regressor")],
)
def test_contributions_are_brute_force_shapley_values_and_add_up(name):
    X, score = mixed_table(80)
    model = getattr(hg, name)(2, max_leaf_nodes=25, min_samples_leaf=2, random_state=0)
    model.fit(X, target_for(model, score))
    contributions = model.contributions(X)
    raw = next(
        getattr(model, method) for method in ("decision_function", "predict_proba", "predict") if hasattr(model, method)
    )
    np.testing.assert_allclose(contributions.sum(axis=1), raw(X), atol=1e-12)

    trees, start, divisor, _ = model._tree_sum()
    for row, found in zip(model._encode(X[:4]).values, contributions, strict=False):

        def answer_given(columns, row=row):
            known = {position for position, feature in enumerate(model.schema_.features) if feature.source in columns}
            by_tree = np.array([expected_value(trees[tree], row, known) for tree in range(len(trees))])
            return start + by_tree.reshape(-1, len(start)).sum(axis=0) / divisor

        np.testing.assert_allclose(found, shapley_values(answer_given, X.width).squeeze(), atol=1e-12)


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_one_row_is_explained_in_terms_of_the_positive_class(classifier):
    table = hg.datasets.load("loan").drop("ID")
    model = classifier(random_state=0).fit(table.drop("类别"), table["类别"])
    for row in 0, 8:
        working = model.explain_prediction(table.row(row, named=True))
        first = working["contributions"].row(0, named=True)
        assert first["column"] == "有自己的房子"
        assert first["value"] == table["有自己的房子"][row]
        assert (first["contribution"] > 0) == (table["类别"][row] == model.positive_class_)
        np.testing.assert_allclose(working["probabilities"]["probability"], model.predict_proba(table[row])[0])
