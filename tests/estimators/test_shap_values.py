import matplotlib as mpl
import numpy as np
import pytest
import shap
from sklearn.base import is_classifier

import haogua as hg
from cases import build, mixed_table, target_for
from haogua.estimators.catalogue import CATALOGUE

TABLE, SCORE = mixed_table(80)


@pytest.mark.parametrize("kind", [kind for kind in CATALOGUE if hasattr(build(kind), "contributions")])
def test_every_model_with_contributions_gives_them_with_names_and_cells(kind):
    model = build(kind)
    found = model.fit(TABLE, target_for(model, SCORE)).shap_values(TABLE[:, ::-1])
    contributions = model.contributions(TABLE)
    np.testing.assert_array_equal(found.values, contributions[:, :-1])
    np.testing.assert_array_equal(found.base_values, contributions[:, -1])
    assert found.feature_names == TABLE.columns
    assert found.data[:, 2].tolist() == TABLE["色泽"].fill_null("nan").to_list()
    assert found.display_data[:, 3].tolist() == TABLE["入职"].cast(str).to_list()
    if contributions.ndim == 3:
        np.testing.assert_array_equal(found[:, :, "高"].values, contributions[:, :-1, list(model.classes_).index("高")])


@pytest.mark.filterwarnings("ignore")  # the test machine may have no Chinese font
@pytest.mark.parametrize("model", [hg.GradientBoostingRegressor(10), hg.GradientBoostingClassifier(10)], ids=repr)
def test_shap_draws_a_mixed_table(model):
    mpl.use("agg")
    found = model.fit(
        TABLE, np.where(np.median(SCORE) < SCORE, "高", "低") if is_classifier(model) else SCORE
    ).shap_values(TABLE)
    plots = {
        "工龄": lambda: shap.plots.beeswarm(found, show=False),
        "年龄": lambda: shap.plots.bar(found, show=False),
        f"{TABLE['色泽'][0]} = 色泽": lambda: shap.plots.waterfall(found[0], show=False),
        "青绿": lambda: shap.plots.scatter(found[:, "色泽"], show=False),
        "入职": lambda: shap.plots.scatter(found[:, "入职"], color=found[:, "工龄"], show=False),
    }
    for label, plot in plots.items():
        plot()
        assert any(label in text.get_text() for text in mpl.pyplot.gcf().findobj(mpl.text.Text)), label
        mpl.pyplot.close("all")


def test_without_shap_the_error_names_the_cure(monkeypatch):
    monkeypatch.setattr("haogua.estimators.base.shap_explanation.find_spec", lambda name: None)
    with pytest.raises(hg.InputError, match="pip install shap"):
        hg.DecisionTreeRegressor().fit(TABLE, SCORE).shap_values(TABLE)
    assert not hasattr(hg.KNeighborsRegressor(), "shap_values")


def test_the_values_of_two_classes_name_the_class_that_they_raise():
    model = hg.GradientBoostingClassifier(10).fit(TABLE, np.where(np.quantile(SCORE, 0.7) < SCORE, "bad", "good"))
    found = model.shap_values(TABLE)
    assert found.output_names == "good"
    odds = model.predict_proba(TABLE)[:, 1] / model.predict_proba(TABLE)[:, 0]
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base_values, np.log(odds))
    assert found[3].output_names == "good"


def test_a_search_has_the_values_of_a_winner_made_of_trees():
    table, score = mixed_table(300)
    auto = hg.AutoRegressor(candidates=["boosting"], random_state=0).fit(table, score)
    found = auto.shap_values(table[:20])
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base_values, auto.predict(table[:20]))
    assert not hasattr(hg.AutoRegressor(candidates=["knn"]).fit(table, score), "shap_values")
