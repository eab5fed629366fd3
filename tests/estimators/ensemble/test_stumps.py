from dataclasses import fields, is_dataclass

import numpy as np
import polars as pl
import pytest

import haogua as hg
from cases import mixed_table
from haogua.estimators.ensemble import adaboost


def awkward_numbers(n_rows, random):
    """Ties, copies, a mirror image, a constant, and cells that are missing at random, by class, or throughout."""
    x = random.normal(size=(5, n_rows))
    score = x[0] + x[1] ** 2 + x[2] + 2 * (x[4] > 1) + random.normal(size=n_rows)
    columns = [np.ones(n_rows), x[0], x[0], -x[0], x[1].round(), np.where(x[3] > 0.5, np.nan, x[2].round(1))]
    columns += [np.where(x[4] > 1, np.nan, 3.0), np.where(score > 2, np.nan, x[3]), np.full(n_rows, np.nan)]
    return np.column_stack(columns), score


def tables(name, random):
    if name == "mixed":
        return mixed_table(400)
    X, score = awkward_numbers(12 if name == "tiny" else 900, random)
    if name == "levels":
        return pl.DataFrame(X).insert_column(1, pl.Series("level", X[:, 4].astype(str))), score
    return X.astype(np.float32) if name == "single" else X, score


def assert_alike(quick, general):
    """Two records, field by field. Gains are summed in another order, and nothing else may differ."""
    if is_dataclass(quick):
        for field in fields(quick):
            assert_alike(getattr(quick, field.name), getattr(general, field.name))
    elif isinstance(quick, np.ndarray) and quick.dtype.names:
        for name in quick.dtype.names:
            leeway = 1e-9 if name in ("gain", "after") else 0
            np.testing.assert_allclose(quick[name], general[name], rtol=0, atol=leeway, err_msg=name)
    else:
        np.testing.assert_equal(quick, general)


@pytest.mark.parametrize("name", ["numbers", "single", "tiny", "levels", "mixed"])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("seed", "unevenness"), [(0, 0), (0, 1), (3, 7)], ids=["even", "weighted", "near ties"])
def test_stumps_are_those_of_the_general_search(name, n_classes, seed, unevenness, monkeypatch):
    random = np.random.default_rng(seed)
    X, score = tables(name, random)
    y = np.array(list("dcba"))[np.digitize(score, np.quantile(score, np.arange(1, n_classes) / n_classes))]
    weights = random.exponential(size=len(y)) ** unevenness * (random.random(len(y)) > 0.1) if unevenness else None
    quick, general = (hg.AdaBoostClassifier(n_estimators=25, random_state=0) for _ in range(2))
    with monkeypatch.context() as patch:
        patch.delattr(adaboost, "fit_member")
        quick.fit(X, y, weights)
    monkeypatch.setattr(adaboost, "can_use_fast_stumps", lambda *_: False)
    general.fit(X, y, weights)
    assert_alike(quick.learned_.state.history, general.learned_.state.history)
    for own, expected in zip(quick.estimators_, general.estimators_, strict=True):
        assert own.get_params() == expected.get_params()
        assert_alike(own.learned_, expected.learned_)


def test_a_split_that_gains_nothing_is_left_to_the_general_search():
    model = hg.AdaBoostClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert (model.stop_reason_, model.estimators_[0].get_n_leaves()) == ("chance", 2)


def test_a_stump_with_other_settings_keeps_them():
    X, y = np.arange(10.0)[:, None], [1] + [0] * 9
    stump = hg.DecisionTreeClassifier(max_depth=1, min_samples_leaf=3)
    assert np.bincount(hg.AdaBoostClassifier(stump).fit(X, y).estimators_[0].apply(X)).tolist() == [0, 3, 7]


def test_columns_scanned_side_by_side_give_the_same_stumps():
    X, score = awkward_numbers(60_000, np.random.default_rng(0))
    one, many = (hg.AdaBoostClassifier(n_estimators=4, n_jobs=n).fit(X, score > 1) for n in (1, 3))
    np.testing.assert_array_equal(one.decision_function(X), many.decision_function(X))
