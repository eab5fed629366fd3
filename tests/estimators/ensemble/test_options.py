import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble as peer
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVC

import haogua as hg
from haogua.tables import sparse as sparse_tables


def numbers(n_classes=0, n_rows=120):
    random = np.random.default_rng(0)
    X = random.random((n_rows, 6)) * (random.random((n_rows, 6)) < 0.5)
    y = X[:, 0] - X[:, 4] + random.normal(0, 0.3, n_rows)
    return X, np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes)) if n_classes else y


@pytest.mark.parametrize("settings", [{}, {"bootstrap": False, "max_samples": 0.5}, {"disjoint": True}])
def test_a_member_is_the_model_of_its_rows_and_columns(settings, tmp_path):
    X, y = numbers()
    bag = hg.BaggingRegressor(hg.LinearRegression(), 4, bootstrap_features=True, random_state=0, **settings)
    bag.fit(X, y, np.arange(120) % 9 > 0)
    predictions = []
    for member, rows, columns in zip(bag, bag.estimators_samples_, bag.estimators_features_, strict=True):
        expected = LinearRegression().fit(X[rows][:, columns], y[rows])
        np.testing.assert_allclose(member.coef_, expected.coef_)
        predictions.append(expected.predict(X[:, columns]))
    assert len({len(own) for own in bag.estimators_features_}) > 1
    hg.save(bag, tmp_path / "bag.haogua")
    loaded = hg.load(tmp_path / "bag.haogua")
    np.testing.assert_allclose(loaded.predict(X), np.mean(predictions, axis=0))
    assert not hasattr(loaded, "estimators_samples_")


def test_a_warm_start_equals_one_fit_and_keeps_its_members():
    X, y = numbers(3)
    whole = hg.BaggingClassifier(n_estimators=7, max_features=0.7, oob_score=True, random_state=0)
    grown = clone(whole).set_params(n_estimators=3, warm_start=True).fit(X, y)
    first = grown[0]
    grown.set_params(n_estimators=7).fit(X, y), whole.fit(X, y)
    assert grown[0] is first
    np.testing.assert_array_equal(grown.predict_proba(X), whole.predict_proba(X))
    np.testing.assert_array_equal(grown.oob_decision_function_, whole.oob_decision_function_)
    np.testing.assert_equal(grown.estimators_samples_, whole.estimators_samples_)
    with pytest.warns(UserWarning, match="no member was fitted"):
        grown.fit(X, y)


def test_a_warm_start_on_other_rows_or_from_a_file_claims_no_out_of_bag_result(tmp_path):
    X, y = numbers(2)
    bag = hg.BaggingClassifier(n_estimators=2, warm_start=True, random_state=0).fit(X[:60], y[:60])
    hg.save(bag, tmp_path / "bag.haogua")
    for model, rows in (bag, slice(60, None)), (hg.load(tmp_path / "bag.haogua"), slice(60)):
        with pytest.raises(ValueError, match="no out-of-bag result"):
            model.set_params(n_estimators=4, oob_score=True).fit(X[rows], y[rows])
        assert len(model.set_params(oob_score=False).fit(X[rows], y[rows])) == 4
        assert "no rows to score" in " ".join(model.explain().to_text().split())


@pytest.mark.parametrize(
    ("change", "columns", "message"),
    [({"n_estimators": 1}, 6, "less than the 2"), ({"disjoint": True}, 6, "disjoint"), ({}, 5, "first fit")],
)
def test_a_warm_start_that_cannot_continue_is_refused(change, columns, message):
    X, y = numbers()
    bag = hg.BaggingRegressor(n_estimators=2, warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match=message):
        bag.set_params(**{"n_estimators": 3, **change}).fit(X[:, :columns], y)


def test_a_constraint_follows_its_column_into_each_member():
    X, y = numbers()
    bag = hg.BaggingRegressor(hg.DecisionTreeRegressor(monotonic_cst={4: -1}), max_features=0.6, random_state=0)
    swept = np.repeat(X, 20, axis=0)
    swept[:, 4] = np.tile(np.linspace(0, 1, 20), len(X))
    steps = np.diff(bag.fit(X, y).predict(swept).reshape(len(X), -1))
    assert steps.min() < steps.max() == 0


def test_the_decision_function_is_the_members_mean_unless_one_missed_a_class():
    X, y = numbers(3)
    bag = hg.BaggingClassifier(LogisticRegression(), 3, random_state=0).fit(X, y)
    np.testing.assert_allclose(bag.decision_function(X), np.mean([own.decision_function(X) for own in bag], axis=0))
    assert not hasattr(bag.set_params(max_samples=2).fit(X, y), "decision_function")
    assert not hasattr(hg.BaggingClassifier(), "decision_function")


@pytest.mark.parametrize("settings", [{}, {"voting": "soft"}, {"voting": "soft", "flatten_transform": False}, None])
def test_a_vote_transforms_as_scikit_learn_does(settings):
    X, y = numbers(0 if settings is None else 3)
    first, second = (Ridge(), LinearRegression()) if settings is None else (LogisticRegression(), GaussianNB())
    members, name = [("a", first), ("b", "drop"), ("c", second)], "Regressor" if settings is None else "Classifier"
    y = y if settings is None else np.array(list("zyx"))[y]
    ours, theirs = (getattr(own, f"Voting{name}")(members, **settings or {}).fit(X, y) for own in (hg, peer))
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), strict=True)
    assert ours.named_estimators_.b == "drop"
    if getattr(ours, "flatten_transform", True):
        frame = ours.set_output(transform="polars").transform(X)
        assert frame.columns == theirs.get_feature_names_out().tolist()
    else:
        with pytest.raises(ValueError, match="three axes"):
            ours.get_feature_names_out()


def test_the_staged_score_of_a_regressor_is_that_of_shorter_fits():
    X, y = numbers()
    scores = [hg.AdaBoostRegressor(n_estimators=count, random_state=0).fit(X, y).score(X, y) for count in (1, 2, 3)]
    assert list(hg.AdaBoostRegressor(n_estimators=3, random_state=0).fit(X, y).staged_score(X, y)) == scores


def ensembles_of(member):
    return [
        hg.BaggingClassifier(member, 3, max_features=0.8, random_state=0),
        hg.AdaBoostClassifier(member, n_estimators=3, random_state=0),
        hg.VotingClassifier([("a", member), ("b", MultinomialNB())]),
    ]


@pytest.mark.parametrize(
    "member",
    [
        SVC(),
        GaussianNB(),
        make_pipeline(MaxAbsScaler(), MultinomialNB()),
        hg.DecisionTreeClassifier(max_depth=2),
        hg.LogisticRegression(),
    ],
    ids=lambda member: type(member).__name__,
)
def test_sparse_and_dense_tables_give_one_model_that_takes_either(member):
    X, y = numbers(2)
    csr = sparse.csr_array(X)
    csr.indices, csr.indptr = csr.indices.astype(np.int64), csr.indptr.astype(np.int64)
    for model in ensembles_of(member):
        results = [clone(model).fit(fitted, y).predict_proba(given) for fitted in (X, csr) for given in (X, csr)]
        np.testing.assert_allclose(results, [results[0]] * 4, atol=1e-4)


def test_a_wide_sparse_table_stays_sparse():
    X = sparse.random_array((4000, 5000), density=1e-3, rng=0, format="csr")
    y = X[:, :2500].sum(axis=1) > X[:, 2500:].sum(axis=1)
    for model in ensembles_of(MultinomialNB()):
        tracemalloc.start()
        model.fit(X, y).predict(X), model.explain(), model.explain_prediction(X[[0]])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 20e6  # a dense copy takes 160 MB


def test_members_that_need_a_dense_table_share_one(monkeypatch):
    X, y = numbers(2)
    tree, calls, to_dense = hg.DecisionTreeClassifier(max_depth=2), [], sparse_tables.to_dense
    monkeypatch.setattr(sparse_tables, "to_dense", lambda matrix: calls.append(1) or to_dense(matrix))
    hg.VotingClassifier([("a", tree), ("b", tree), ("c", tree), ("d", MultinomialNB())]).fit(sparse.csr_array(X), y)
    assert len(calls) == 2  # the table, and the rows that the members are scored on


def test_a_sparse_frequency_table_is_drawn_from_as_a_dense_one_is():
    X, y, counts = np.repeat(np.eye(4), 2, axis=0), [0, 1] * 4, [30, 5, 8, 20, 11, 12, 3, 40]
    bag = hg.BaggingClassifier(MultinomialNB(), 3, random_state=0)
    np.testing.assert_equal(*(bag.fit(own, y, counts).estimators_samples_ for own in (X, sparse.csr_array(X))))
    assert len(bag.estimators_samples_[0]) == sum(counts)


@pytest.mark.parametrize("is_nested", [False, True])
def test_constraints_follow_their_columns_into_each_member(is_nested):
    X = np.random.default_rng(0).random((300, 5))
    y = np.sin(9 * X[:, 1]) * X[:, 2] + X[:, 1] * X[:, 3]
    model = hg.GradientBoostingRegressor(15, monotonic_cst={1: 1}, interaction_cst=[{1}])
    model = hg.VotingRegressor([("only", model)]) if is_nested else model
    bag = hg.BaggingRegressor(model, max_features=3, random_state=0).fit(X, y)
    steps = np.diff([bag.predict(np.where(np.arange(5) == 1, value, X)) for value in np.linspace(0, 1, 20)], axis=0)
    assert steps.min() >= 0
    assert np.ptp(steps, axis=1).max() < 1e-9 < steps.max()
