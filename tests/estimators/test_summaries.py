"""The summary of the training columns, and the warnings that rest on it."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline

import haogua as hg
from haogua.estimators.base import summaries
from haogua.workflows.predict.next_file import next_file

pytestmark = pytest.mark.filterwarnings("error::haogua.HaoguaWarning")


def table(count, seed=0):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "income": random.lognormal(2, 0.7, count),
            "claims": random.pareto(2, count) * (random.random(count) < 0.3),
            "change": random.normal(size=count),
            "rare": np.where(random.random(count) < 0.9, np.nan, random.normal(5, size=count)),
            "region": random.choice(list("abcd"), count),
        }
    )


def fitted(model, count=500):
    X = table(count)
    return model.fit(X, X["income"] + X["change"] > 8)


@pytest.mark.parametrize("model", [hg.NaiveBayes(), make_pipeline(hg.Imputer(), hg.NaiveBayes())], ids=["one", "steps"])
@pytest.mark.parametrize(
    "change", [pl.col("income") * 1000, pl.col("income") / 1000, pl.lit(None, pl.Float64).alias("income")], ids=str
)
def test_python_warns_and_predicts(model, change):
    fitted(model)
    with pytest.warns(hg.HaoguaWarning, match="unlike the training table.*income") as caught:
        assert len(model.predict(table(20, 1).with_columns(change))) == 20
    assert "change" not in str(caught[0].message)


def test_few_rows_segments_and_a_mostly_empty_column_are_ordinary():
    model, new = fitted(hg.NaiveBayes()), table(2000, 1)
    parts = [new[start : start + count] for count in (1, 3, 5, 10) for start in range(0, 500, 10)]
    parts += [new.sort(name, descending=way)[:40] for name in new.columns for way in (False, True)]
    for part in [*parts, new.with_columns(rare=None)]:
        model.predict(part)
        assert not next_file(model, part).mismatches


def test_a_few_large_values_in_a_column_of_mostly_zeros_are_not_another_unit():
    X = table(200).with_columns(claims=np.r_[0.1, 0.1, 0.2, 0.2, 0.3, 2, np.zeros(194)])
    new = table(30, 1).with_columns(claims=np.r_[7, 9, 11, np.zeros(27)])
    model = hg.NaiveBayes().fit(X, X["change"] > 0)
    assert not next_file(model, new).mismatches
    assert next_file(model, new.with_columns(pl.col("claims") * 100)).mismatches


@pytest.mark.parametrize("count", [50, 300, 5000])
def test_under_one_ordinary_row_in_a_hundred_has_a_warning(count):
    shares = []
    for seed in range(10):
        X = table(count + 2000, seed).with_columns(
            street=np.random.default_rng(seed).zipf(1.5, count + 2000).astype(str)
        )
        model = hg.NaiveBayes().fit(X[:count], np.arange(count) % 2)
        shares.append(next_file(model, X[count:]).warnings("en").count() / 2000)
    assert np.mean(shares) < 0.01


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, pl.DataFrame])
def test_the_ranges_are_of_every_row(layout):
    X = np.random.default_rng(0).standard_cauchy((70_001, 3))
    X[::7, 1], X[-1] = np.nan, 1e12
    ranges = hg.PCA(1).fit(layout(X)).learned_.summary.ranges
    assert ranges.T.tolist() == [np.nanmin(X, axis=0).tolist(), np.nanmax(X, axis=0).tolist()]


def test_the_summary_does_not_grow_with_the_rows_or_the_levels():
    X = table(30_000).with_columns(code=(pl.int_range(30_000) % 900).cast(str))
    summary = hg.NaiveBayes().fit(X, X["change"] > 0).learned_.summary
    assert summary.bins.counts.size <= 43 * X.width


def test_folds_and_members_make_no_summary(monkeypatch):
    made, make = [], summaries.summary_from
    monkeypatch.setattr(summaries, "summary_from", lambda *given: made.append(1) or make(*given))
    X = table(60)
    models = [
        hg.BaggingRegressor(n_estimators=3),
        hg.VotingRegressor([("a", hg.Ridge(alpha="cv"))]),
        hg.AutoRegressor(),
    ]
    with hg.errors.quietly():
        for model in models:
            model.fit(X, X["income"])
    assert len(made) == len(models)


@pytest.mark.parametrize("kind", [hg.NaiveBayes, hg.BayesianLinearRegression])
def test_partial_fit_adds_to_the_summary(kind):
    X = table(600).drop("rare")
    y, model = (X["change"] > 0).cast(int), kind()
    for part in slice(300), slice(300, None):
        model.partial_fit(X[part], y[part])
    whole, grown = kind().fit(X, y).learned_.summary, model.learned_.summary
    assert grown.n_rows == 600 and np.array_equal(grown.ranges, whole.ranges)
    assert max(hg.drift(model, X).psi.values()) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("field", ["ranges", "sizes", "trends", "single_levels", "are_whole"])
def test_a_summary_that_does_not_fit_the_columns_is_refused(field):
    learned = fitted(hg.NaiveBayes()).learned_
    damaged = replace(learned.summary, **{field: getattr(learned.summary, field)[1:]})
    with pytest.raises(ValueError, match=r"ranges|shape"):
        hg.NaiveBayes().restore(replace(learned, summary=damaged))


def test_deciles_that_differ_only_by_rounding_give_a_valid_summary():
    X = np.repeat([0, 1 - 1e-12, 1], [40, 10, 50])[:, None]
    model = hg.LinearRegression().fit(X, np.arange(100.0))
    assert model.learned_.summary.bins.counts.min() == 0
