"""Validation tables, scorers, callbacks, warm starts and staged predictions."""

import io
import logging
import warnings

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.tree import plot_tree

import haogua as hg
from cases import mixed_table

TABLE, SCORE = mixed_table(500)
X, X_VAL, Y, Y_VAL = TABLE[:300], TABLE[300:], SCORE[:300], SCORE[300:]
LABELS, LABELS_VAL = (np.where(own > np.median(SCORE), "good", "bad") for own in (Y, Y_VAL))
WEIGHTS = np.arange(200) % 3 + 1.0
PLAIN = {"learning_rate": 0.3, "max_leaf_nodes": 6, "min_samples_leaf": 10, "l2_regularization": 1.0}


def test_the_curves_are_scikit_learns():
    X, y = make_friedman1(240, noise=1, random_state=0)
    X_val, y_val = X[::-1] * [1, 1, 1, 1, 1, 0, 0, 0, 0, 0], y[::-1]
    given = {"X_val": X_val, "y_val": y_val, "sample_weight_val": np.arange(240) % 3 + 1}
    ours = hg.GradientBoostingRegressor(8, **PLAIN).fit(X, y, **given)
    theirs = HistGradientBoostingRegressor(max_iter=8, early_stopping=True, **PLAIN).fit(X, y, **given)
    np.testing.assert_allclose(ours.train_score_, theirs.train_score_, rtol=1e-5)
    np.testing.assert_allclose(ours.validation_score_, theirs.validation_score_, rtol=1e-5)


def test_a_validation_table_chooses_the_rounds_and_is_never_trained_on():
    model = hg.GradientBoostingClassifier(500, **PLAIN).fit(X, LABELS, X_val=X_VAL, y_val=LABELS_VAL)
    assert model.n_iter_ == model.validation_score_.argmax() < len(model.validation_score_) - 1 < 500
    assert -model.validation_score_.max() == pytest.approx(metrics.log_loss(LABELS_VAL, model.predict_proba(X_VAL)))
    alone = hg.GradientBoostingClassifier(model.n_iter_, **PLAIN).fit(X, LABELS)
    np.testing.assert_array_equal(model.predict_proba(X_VAL), alone.predict_proba(X_VAL))


@pytest.mark.parametrize("scoring", ["roc_auc", metrics.get_scorer("roc_auc")])
def test_a_scorer_judges_each_round_on_the_weighted_rows(scoring):
    model = hg.GradientBoostingClassifier(30, **PLAIN, scoring=scoring)
    model.fit(X, LABELS, X_val=X_VAL, y_val=LABELS_VAL, sample_weight_val=WEIGHTS)
    staged = model.staged_decision_function(X_VAL)
    expected = [metrics.roc_auc_score(LABELS_VAL, raw, sample_weight=WEIGHTS) for raw in staged]
    np.testing.assert_allclose(model.validation_score_[1 : model.n_iter_ + 1], expected)
    assert expected[-1] == pytest.approx(model.validation_score_.max())
    hg.save(model, file := io.BytesIO())
    np.testing.assert_array_equal(hg.load(file).validation_score_, model.validation_score_)


def test_a_callback_hears_each_round_can_stop_the_fit_and_is_not_saved():
    heard = []
    model = hg.GradientBoostingRegressor(50, **PLAIN, callback=lambda report: heard.append(report) or report.round == 4)
    model.fit(X, Y, X_val=X_VAL, y_val=Y_VAL)
    assert [report.round for report in heard] == [1, 2, 3, 4]
    assert [report.validation_score for report in heard] == model.validation_score_[1:].tolist()
    hg.save(model, file := io.BytesIO())
    assert hg.load(file).callback is None
    assert hg.load(file).n_iter_ == 4


def test_an_error_in_a_callback_reaches_the_caller_as_it_is():
    def prune(report):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        hg.GradientBoostingRegressor(callback=prune).fit(X, Y)


def test_verbose_logs_the_rounds(caplog):
    with caplog.at_level(logging.INFO):
        hg.GradientBoostingRegressor(20).fit(X, Y)
        assert not caplog.messages
        hg.GradientBoostingRegressor(20, verbose=1).fit(X, Y)
    assert [line.split(":")[0] for line in caplog.messages[:-1]] == ["Round 1", "Round 10", "Round 20"]


@pytest.mark.parametrize("y", [LABELS, np.digitize(Y, np.quantile(Y, [0.3, 0.6]))])
def test_warm_starts_and_stages_give_the_model_of_that_many_rounds(y):
    def model(rounds, **options):
        return hg.GradientBoostingClassifier(rounds, **PLAIN, subsample=0.7, random_state=0, **options).fit(X, y)

    whole, warm = model(9), model(4, warm_start=True).set_params(n_estimators=9).fit(X, y)
    np.testing.assert_allclose(warm.predict_proba(X_VAL), whole.predict_proba(X_VAL), atol=1e-6)
    np.testing.assert_allclose(warm.train_score_, whole.train_score_, atol=1e-6)
    np.testing.assert_allclose(list(whole.staged_predict_proba(X_VAL))[3], model(4).predict_proba(X_VAL))
    np.testing.assert_array_equal(list(whole.staged_predict(X_VAL))[-1], whole.predict(X_VAL))


def test_rows_that_share_a_leaf_share_its_step():
    model = hg.GradientBoostingRegressor(3, **PLAIN).fit(X, Y)
    steps, leaves = np.diff(list(model.staged_predict(X_VAL)), axis=0)[-1], model.apply(X_VAL)
    assert leaves.shape == (200, 3)
    np.testing.assert_array_equal(np.isclose(steps, steps[:, None]), leaves[:, 2] == leaves[:, 2:])


@pytest.mark.parametrize(
    ("given", "cause"),
    [({"X_val": X_VAL}, "both X_val and y_val"), ({"X_val": X_VAL, "y_val": ["fair", "good"] * 100}, "Row 1 of y_val")],
)
def test_a_bad_validation_table_is_refused(given, cause):
    with pytest.raises(hg.InputError, match=cause):
        hg.GradientBoostingClassifier().fit(X, LABELS, **given)


def test_the_trees_add_up_to_the_scores_as_scikit_learn_s_do_and_can_be_drawn():
    X, y = make_friedman1(240, noise=1, random_state=0)
    model = hg.GradientBoostingClassifier(5, **PLAIN).fit(X, np.digitize(y, [11, 16]))
    steps = [[tree.predict(X) for tree in trees] for trees in model.estimators_]
    staged = np.array(list(model.staged_decision_function(X)))
    np.testing.assert_allclose(0.3 * np.transpose(steps, (0, 2, 1))[1:], np.diff(staged, axis=0), atol=1e-12)
    assert len(plot_tree(model.estimators_[0, 0], impurity=False, ax=FigureCanvasAgg(Figure()).figure.subplots())) >= 11
    assert not hasattr(hg.GradientBoostingRegressor(20).fit(TABLE, SCORE), "estimators_")


def test_a_warm_start_keeps_its_offset():
    model = hg.GradientBoostingRegressor(3, warm_start=True).fit(X, Y, offset=np.ones(300))
    with pytest.raises(hg.InputError, match="needs one too"):
        model.set_params(n_estimators=6).fit(X, Y)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "quantile", "tweedie"])
def test_a_warm_start_warns_only_if_it_holds_out_other_rows(loss):
    model = hg.GradientBoostingRegressor(4, loss=loss, early_stopping=True, warm_start=True).fit(X, abs(Y))
    with warnings.catch_warnings(action="error"):
        model.set_params(n_estimators=8).fit(X, abs(Y))
    with pytest.warns(hg.HaoguaWarning, match="may hold out other rows"):
        model.set_params(n_estimators=12).fit(TABLE, abs(SCORE))
