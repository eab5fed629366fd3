import math

import numpy as np
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import haogua as hg
from haogua.validation.stability import design_effect


def rows(count, seed, shift=0.0, shares=(0.5, 0.3, 0.2)):
    random = np.random.default_rng(seed)
    a, b, gaps = random.normal(size=(3, count))
    X = pl.DataFrame(
        {"a": a + shift, "b": np.where(gaps > 1, np.nan, b), "kind": random.choice(list("xyz"), count, p=shares)}
    )
    return X, (X["a"] + random.normal(size=count)).to_numpy()


def naive_psi(then, now):
    """Deciles of the training values, or the levels, and a bin for blanks."""
    if not isinstance(then[0], str):
        known = sorted(value for value in then if not math.isnan(value))
        edges = [known[math.ceil(len(known) * tenth / 10) - 1] for tenth in range(1, 10)]
        then, now = ([-1 if math.isnan(x) else sum(x > edge for edge in edges) for x in own] for own in (then, now))
    shares = [(then.count(own) / len(then), now.count(own) / len(now)) for own in set(then)]
    return sum((p - q) * math.log(p / q) for q, p in shares)


def test_the_indices_are_those_of_a_naive_count():
    (X, y), (new, _) = rows(937, 0), rows(611, 1, shift=0.7, shares=(0.2, 0.3, 0.5))
    model = hg.Ridge().fit(X, y)
    found = hg.drift(model, new)
    assert found.psi == pytest.approx({name: naive_psi(X[name].to_list(), new[name].to_list()) for name in X.columns})
    assert found.prediction_psi == pytest.approx(naive_psi(model.predict(X).tolist(), model.predict(new).tolist()))
    assert (set(found.drifted), found.standing) == ({"a", "kind"}, "large")
    assert found["bins"].filter(pl.col("column") == "a")["psi"].sum() == pytest.approx(found.psi["a"])
    assert set(hg.drift(model, X).psi.values()) == {0}


def test_a_large_training_table_is_sampled_closely_enough():
    (X, y), (new, _) = rows(40_000, 0), rows(3000, 1, shift=0.5)
    found = hg.drift(hg.Ridge().fit(X, y), new)
    assert found.psi["a"] == pytest.approx(naive_psi(X["a"].to_list(), new["a"].to_list()), abs=0.04)


@pytest.mark.parametrize("count", [1, 5, 20, 60, 300])
def test_chance_is_seldom_called_drift(count):
    model = hg.Ridge().fit(*rows(300, 0))
    assert sum(hg.drift(model, rows(count, seed)[0]).standing in ("large", "moderate") for seed in range(1, 61)) <= 2


def test_a_large_shift_shows_in_few_rows():
    assert hg.drift(hg.Ridge().fit(*rows(300, 0)), rows(30, 1, shift=2)[0]).drifted == ["a"]


def visits(count, seed, shift=0):
    random = np.random.default_rng(seed)
    who = random.permutation(np.repeat(np.arange(count), 8))
    age, income = random.normal(size=(2, count))[:, who]
    X = pl.DataFrame({"customer_id": who, "age": age + shift, "income": income, "basket": random.normal(size=len(who))})
    return X, age + random.normal(size=len(who))


def test_rows_of_one_customer_are_not_taken_for_independent_evidence():
    X, y = visits(150, 0)
    model = hg.Ridge().fit(X.drop("customer_id"), y)
    assert sum(hg.drift(model, visits(40, seed)[0]).standing in ("large", "moderate") for seed in range(1, 31)) <= 1
    assert hg.drift(model, visits(40, 1, shift=2)[0]).drifted == ["age"]


def test_the_design_effect_is_the_size_of_groups_that_agree_and_one_for_those_that_do_not():
    groups, random = np.repeat(np.arange(2000), 6), np.random.default_rng(0)
    assert design_effect(random.integers(0, 10, 2000)[groups], groups) == pytest.approx(6, rel=0.01)
    assert design_effect(random.integers(0, 10, 12_000), groups) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    "model",
    [
        hg.RandomForestClassifier(random_state=0),
        hg.KNeighborsClassifier(1),
        hg.DecisionTreeClassifier(),
        hg.GradientBoostingClassifier(random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_close_fit_is_not_taken_for_a_shift_of_the_predictions(model):
    X, y = rows(600, 0)
    model.fit(X, y > 0)
    assert hg.drift(model, rows(600, 1)[0]).standing in ("stable", "unclear")
    assert hg.drift(model, rows(600, 1, shift=1.5)[0]).figures()["prediction"]["standing"] == "large"


def test_later_dates_are_not_drift():
    X, y = rows(800, 0)
    X = X.with_columns(day=pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(800)))
    found = hg.drift(hg.Ridge().fit(X[:500], y[:500]), X[500:])
    assert found.psi["day"] > 1 and not found.drifted


def test_new_blanks_and_unseen_levels_are_drift():
    (X, y), (new, _) = rows(500, 0), rows(500, 1)
    new = new.with_columns(pl.col("kind").replace("x", "w"), a=pl.when(pl.int_range(500) < 300).then("a"))
    assert set(hg.drift(hg.Ridge().fit(X, y), new).drifted) == {"a", "kind"}


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(hg.Imputer(), hg.Ridge()),
        make_pipeline(StandardScaler(), hg.Ridge()),
        hg.KMeans(3, random_state=0),
        hg.PCA(1),
    ],
    ids=["ours", "foreign", "clusters", "projection"],
)
def test_pipelines_and_models_without_a_target(model):
    (X, y), (new, _) = rows(400, 0), rows(400, 1, shift=2)
    found = hg.drift(model.fit(X["a", "b"].to_numpy(), y), new["a", "b"].to_numpy())
    assert found.drifted == list(found.psi)[:1]
    assert found.prediction_psi > 0.25 if hasattr(model, "predict") else found.prediction_psi is None


def test_what_cannot_be_compared_is_refused():
    X, y = rows(50, 0)
    with pytest.raises(NotFittedError):
        hg.drift(hg.Ridge(), X)
    with pytest.raises(hg.InputError, match="StandardScaler"):
        hg.drift(StandardScaler(), X)
    with pytest.raises(hg.InputError, match="kind"):
        hg.drift(hg.Ridge().fit(X, y), X.drop("kind"))
    with pytest.raises(hg.InputError, match="no rows"):
        hg.drift(hg.Ridge().fit(X, y), X[:0])
