import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, stats
from sklearn.base import clone
from sklearn.linear_model import Lasso

import haogua as hg

Bayes = hg.BayesianLinearRegression
FLAT = dict.fromkeys(["intercept", "x0", "x1"], hg.Flat())


def sample(n_rows=12, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 2)) + random.normal(3, 1, size=(n_rows, 1))
    return X, 1 + X @ [2, -1] + random.normal(size=n_rows)


def terms(model):
    return np.r_[model.intercept_, model.coef_]


def test_a_known_noise_gives_the_textbook_posterior_and_evidence():
    (X, y), means, deviations = sample(), np.array([0, 1, -2]), np.array([3, 0.5, 1])
    priors = {name: hg.Normal(*each) for name, *each in zip(FLAT, means, deviations, strict=True)}
    model, rows = Bayes(priors, noise=1.5).fit(X, y), np.c_[np.ones(12), X]
    covariance = np.linalg.inv(np.diag(deviations**-2.0) + rows.T @ rows / 1.5**2)
    assert_allclose(terms(model), covariance @ (means / deviations**2 + y @ rows / 1.5**2))
    assert_allclose(np.r_[model.intercept_sd_, model.coef_sd_], np.sqrt(np.diag(covariance)))
    assert_allclose(model.coef_map_, model.coef_)
    assert_allclose(np.r_[model.intercept_mle_, model.coef_mle_], np.linalg.lstsq(rows, y)[0])

    def evidence(noise):
        return stats.multivariate_normal(rows @ means, rows * deviations**2 @ rows.T + noise**2 * np.eye(12)).pdf(y)

    assert model.log_evidence_ == pytest.approx(np.log(evidence(1.5)))
    for prior, density in [
        (hg.HalfNormal(2), stats.halfnorm(0, 2).pdf),
        (hg.HalfCauchy(2), stats.halfcauchy(0, 2).pdf),
        (hg.InverseGamma(2, 3), lambda noise: 2 * noise * stats.invgamma.pdf(noise**2, 2, scale=3)),
    ]:
        total = integrate.fixed_quad(np.vectorize(lambda s, f=density: evidence(s) * f(s)), 0.1, 8, n=80)[0]
        assert Bayes(priors, noise=prior).fit(X, y).log_evidence_ == pytest.approx(np.log(total), abs=1e-5)


def test_vague_priors_give_the_intervals_of_least_squares():
    X, y = sample(9)
    model, plain = Bayes(FLAT, noise=hg.InverseGamma(1e-12, 1e-12)).fit(X, y), hg.LinearRegression().fit(X, y)
    assert_allclose(model.credible_intervals(0.9)["low", "high"][:3], plain.confidence_intervals(0.9)["low", "high"])
    assert_allclose(model.predict_interval(X), plain.predict_interval(X))
    assert np.isnan(model.log_evidence_)


@pytest.mark.parametrize(
    ("prior", "peer"),
    [
        (hg.StudentT(3, 1, 0.3), stats.t(3, 1, 0.3)),
        (hg.StudentT(3, -5, 0.1), stats.t(3, -5, 0.1)),
        (hg.Laplace(0, 0.2), stats.laplace(0, 0.2)),
        (hg.Uniform(0.5, 1), stats.uniform(0.5, 1)),
    ],
)
def test_the_sampler_agrees_with_a_grid_over_scipys_densities(prior, peer):
    random = np.random.default_rng(0)
    x = random.normal(size=8)
    y = 2 * x + random.normal(size=8)
    model = Bayes({"x": prior}, noise=hg.HalfNormal(5), fit_intercept=False, random_state=0).fit({"x": x}, y)
    slopes, sigmas = np.arange(-12, 8, 0.005)[:, None] + 0.0025, np.arange(0.1, 25, 0.05)
    squares = np.square(y - slopes * x).sum(axis=1, keepdims=True)
    weights = peer.pdf(slopes) * stats.halfnorm.pdf(sigmas, 0, 5) * sigmas**-8 * np.exp(-squares / 2 / sigmas**2)
    weights /= weights.sum()
    assert (model.method_, model.converged_) == ("mcmc", True)
    for row, values in zip(model.credible_intervals().rows(named=True), (slopes, sigmas), strict=True):
        mean = (weights * values).sum()
        deviation = np.sqrt((weights * (values - mean) ** 2).sum())
        assert abs(row["mean"] - mean) < 4 * deviation / np.sqrt(row["ess"])
        assert row["sd"] == pytest.approx(deviation, rel=0.08)


@pytest.mark.parametrize(("sampled", "n_tables"), [(False, 400), (True, 150)])
def test_ninety_percent_intervals_cover_what_was_drawn_from_the_prior(sampled, n_tables):
    priors = [hg.Normal(1, 2), hg.Normal(0, 0.5), hg.Normal(-1, 1)]
    peers = [stats.norm(1, 2), stats.norm(0, 0.5), stats.norm(-1, 1)]
    if sampled:
        priors = [hg.StudentT(4, 1, 2), hg.Laplace(0, 0.5), hg.Uniform(-2, 2)]
        peers = [stats.t(4, 1, 2), stats.laplace(0, 0.5), stats.uniform(-2, 2)]
    random, covered = np.random.default_rng(0), []
    truths = np.column_stack([peer.rvs(n_tables, random_state=random) for peer in (*peers, stats.halfnorm(0, 2))])
    model = Bayes(dict(zip(FLAT, priors, strict=True)), noise=hg.HalfNormal(2), n_draws=500, random_state=random)
    for truth in truths:
        X = random.normal(1, 1, (7, 2))
        y = truth[0] + X @ truth[1:3] + random.normal(0, truth[3], 7)
        model.fit(X[:6], y[:6])
        low, high = np.vstack([model.credible_intervals(0.9)["low", "high"], model.predict_interval(X[6:], 0.9)]).T
        covered.append((low < np.r_[truth, y[6]]) & (np.r_[truth, y[6]] < high))
    assert_allclose(np.mean(covered, axis=0), 0.9, atol=3 * np.sqrt(0.09 / n_tables))


def test_the_mode_is_the_lasso_under_laplace_priors_and_respects_bounds():
    X, y = sample(20)
    priors = {"intercept": hg.Flat(), "x0": hg.Laplace(0, 0.05), "x1": hg.Laplace(0, 0.05)}
    peer = Lasso(1 / (20 * 0.05), tol=1e-12).fit(X, y)
    assert peer.coef_[1] == 0
    assert_allclose(Bayes(priors, noise=1, random_state=0).fit(X, y).coef_map_, peer.coef_, rtol=1e-5)

    priors |= {"x0": hg.Uniform(0, 1), "x1": hg.StudentT(3, 0, 0.5)}
    model = Bayes(priors, noise=hg.HalfCauchy(1), random_state=0).fit(X, y)

    def depth(point):
        fit = stats.norm.logpdf(y, point[0] + X @ point[1:3], point[3]).sum()
        return -fit - stats.t.logpdf(point[2], 3, 0, 0.5) - stats.halfcauchy.logpdf(point[3])

    best = optimize.minimize(depth, [0, 0.5, 0, 1], bounds=[(None, None), (0, 1), (None, None), (0.1, 9)], tol=1e-13)
    assert_allclose(np.r_[model.intercept_map_, model.coef_map_], best.x[:3], atol=1e-4)


def test_it_samples_longer_when_it_must_and_says_when_that_is_not_enough():
    settings = {"priors": {"x0": hg.Laplace()}, "n_chains": 2, "random_state": 0}
    with pytest.warns(hg.HaoguaWarning, match="has not converged"):
        short = Bayes(**settings, n_draws=100, max_draws=100).fit(*sample())
    assert not short.converged_
    assert "has not converged" in short.explain().to_text(width=500)
    longer = Bayes(**settings, n_draws=300).fit(*sample())
    assert longer.converged_
    assert longer.learned_.state.posterior.sweeps > 300


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_takes_the_draws_and_finds_the_same_diagnostics():
    arviz = pytest.importorskip("arviz")
    model = Bayes({"x0": hg.Laplace()}, random_state=0).fit(*sample())
    table, draws = model.credible_intervals(), arviz.convert_to_dataset(model.draws())
    assert_allclose([arviz.rhat(draws)[name] for name in table["term"]], table["r_hat"], rtol=1e-6)
    assert_allclose([arviz.ess(draws)[name] for name in table["term"]], table["ess"], rtol=0.02)


def test_draws_from_an_exact_posterior_have_its_moments():
    model = Bayes(random_state=0).fit(*sample())
    table, draws = model.credible_intervals(), model.draws()
    assert list(draws) == ["intercept", "x0", "x1", "noise"]
    assert draws["x0"].shape == (4, 4000)
    assert_allclose([each.std() for each in draws.values()], table["sd"], rtol=0.04)
    assert (
        np.abs([each.mean() for each in draws.values()] - table["mean"].to_numpy()) < 0.04 * table["sd"].to_numpy()
    ).all()


def test_rows_in_batches_give_the_posterior_of_all_of_them():
    (X, y), model = sample(30), Bayes({"x0": hg.Normal(1, 1)})
    whole = clone(model).fit(X, y)
    for rows in np.split(np.arange(30), [1, 2, 17]):
        model.partial_fit(X[rows], y[rows])
    assert_allclose(model.predict_interval(X), whole.predict_interval(X))
    assert model.log_evidence_ == pytest.approx(whole.log_evidence_)


def test_light_rows_stay_light_in_a_batch_of_their_own():
    (X, y), model, weights = sample(30), Bayes(), np.repeat([0.1, 3, 0.01], 10)
    whole = clone(model).fit(X, y, weights)
    for rows in np.split(np.arange(30), 3):
        model.partial_fit(X[rows], y[rows], weights[rows])
    assert_allclose(model.predict_interval(X), whole.predict_interval(X))


def regions(n_rows, levels, seed):
    random = np.random.default_rng(seed)
    X = pl.DataFrame({"day": random.uniform(0, 9, n_rows), "area": np.resize(levels, n_rows)})
    return X, X["day"].to_numpy() + 3 * (X["area"] == "c").to_numpy() + random.normal(size=n_rows)


@pytest.mark.parametrize("weight", [1, 0.25])
def test_borrowing_is_pooling_with_the_source_models_rows_discounted(weight):
    (X, y), (new_X, new_y) = regions(40, ["a", "b", "c"], 0), regions(6, ["b", "c"], 1)
    source_model = Bayes(dict.fromkeys(["intercept", "day", "area"], hg.Flat()), noise=1).fit(X, y)
    model = clone(Bayes(prior_from=source_model, prior_weight=weight, noise=1)).fit(new_X["area", "day"], new_y)
    weights = np.r_[np.full(40, 4 * weight), np.full(6, 4)]
    pooled = clone(source_model).set_params(noise=2).fit(pl.concat([X, new_X]), np.r_[y, new_y], weights)
    assert_allclose(model.predict(new_X), pooled.predict(new_X))
    assert model.coef_sd_[1] == pytest.approx(pooled.coef_sd_[0])


def test_named_priors_beat_borrowed_ones_and_all_survive_saving(tmp_path):
    source_model, (X, y) = hg.LinearRegression().fit(*regions(40, ["a", "b", "c"], 0)), regions(9, ["a", "c", "d"], 1)
    priors = {"day": hg.StudentT(3, 1, 0.1), "intercept": hg.Uniform(-9, 18)}
    hg.save(
        Bayes(priors, noise=hg.InverseGamma(2, 1), prior_from=source_model, random_state=0).fit(X, y), tmp_path / "m"
    )
    model = hg.load(tmp_path / "m")
    assert model.explain()["priors"]["source"].to_list() == ["given", "given", "borrowed", "weak", "given"]
    assert (model.priors, model.noise) == (priors, hg.InverseGamma(2, 1))
    assert_allclose(clone(model).fit(X, y).coef_, model.coef_)


def test_a_level_with_a_prior_is_never_the_reference():
    model = Bayes({"area=a": hg.Normal(7, 1e-3), "area": hg.Normal(5, 1e-3)}).fit(*regions(12, ["a", "b", "c"], 0))
    assert model.coef_names_ == ["day", "area=a", "area=c"]
    assert_allclose(model.coef_[1:], [7, 5], atol=0.01)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 200])
@pytest.mark.parametrize("noise", [0, 1])
def test_weak_priors_cope_with_any_table(n_rows, noise):
    X, y = sample(n_rows)
    y = y if noise else X @ [2, -1]
    model = Bayes().fit(np.c_[X, X[:, 0], np.full(n_rows, 36.6)], y)
    assert np.isfinite(model.credible_intervals().drop("term").to_numpy()).all()
    assert model.explain()["estimates"]["map"].is_finite().all()
    if n_rows == 200:
        assert_allclose(
            [model.coef_[0] + model.coef_[2], model.coef_[1]], hg.LinearRegression().fit(X, y).coef_, atol=0.01
        )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"priors": {"x9": hg.Normal()}}, 'prior for "x9".*"x0"'),
        ({"priors": {"x0": hg.HalfNormal()}}, "priors.*Normal, StudentT"),
        ({"priors": {"x0": stats.norm()}}, "priors.*Normal, StudentT"),
        ({"noise": hg.Normal()}, "noise.*HalfNormal"),
        ({"prior_from": hg.LinearRegression()}, "a fitted"),
        ({"prior_from": hg.LinearRegression().fit(*regions(9, ["a"], 0)), "fit_intercept": False}, "no usable prior"),
        ({"priors": FLAT, "noise": hg.Flat()}, "too few rows"),
        ({"priors": {"x0": hg.Flat(), "x2": hg.Flat()}}, 'determine "x2"'),
    ],
)
def test_what_has_no_posterior_is_refused(settings, message):
    X, y = sample(5)
    with pytest.raises(hg.InputError, match=message):
        Bayes(**settings).fit(np.c_[X, 2 * X[:, 0]], y)


@pytest.mark.parametrize("numbers", [(0, 0), (0, -1), (np.nan, 1), ("0", 1), (0, np.inf)])
def test_a_prior_checks_its_numbers(numbers):
    with pytest.raises(hg.InputError, match="of Normal must be"):
        hg.Normal(*numbers)
