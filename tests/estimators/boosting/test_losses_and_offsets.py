import io

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import mean_tweedie_deviance

import haogua as hg

X, Y = make_friedman1(240, noise=0.5, random_state=0)
EXPOSURE = np.random.default_rng(0).uniform(0.2, 3, len(Y))
PLAIN = {"learning_rate": 0.1, "max_leaf_nodes": 6, "min_samples_leaf": 10, "l2_regularization": 1.0}


def test_gamma_equals_scikit_learn():
    ours = hg.GradientBoostingRegressor(20, loss="gamma", **PLAIN).fit(X, Y)
    theirs = HistGradientBoostingRegressor(max_iter=20, loss="gamma", **PLAIN).fit(X, Y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-5)


@pytest.mark.parametrize(("power", "loss"), [(1, "poisson"), (2, "gamma")])
def test_tweedie_ends_in_poisson_and_gamma(power, loss):
    models = (
        hg.GradientBoostingRegressor(20, **own, **PLAIN)
        for own in ({"loss": "tweedie", "power": power}, {"loss": loss})
    )
    np.testing.assert_allclose(*(model.fit(X, Y).predict(X) for model in models), rtol=1e-5)


def test_the_tweedie_curve_is_half_the_deviance():
    y = np.where(X[:, 5] < 0.5, 0, Y)
    model = hg.GradientBoostingRegressor(10, loss="tweedie", power=1.3, **PLAIN).fit(X, y)
    deviances = [mean_tweedie_deviance(y, own, power=1.3) for own in model.staged_predict(X)]
    np.testing.assert_allclose(-2 * model.train_score_[1:], deviances, rtol=1e-6)


def test_an_offset_of_log_exposure_is_a_rate_weighted_by_exposure():
    counts, options = np.round(Y * EXPOSURE), {**PLAIN, "loss": "poisson", "min_samples_leaf": 1, "max_leaf_nodes": 2}
    ours = hg.GradientBoostingRegressor(10, **options).fit(X, counts, offset=np.log(EXPOSURE))
    rates = HistGradientBoostingRegressor(max_iter=10, **options).fit(X, counts / EXPOSURE, EXPOSURE).predict(X)
    hg.save(ours, file := io.BytesIO())
    np.testing.assert_allclose(hg.load(file).predict(X, offset=np.log(EXPOSURE)), rates * EXPOSURE, rtol=1e-5)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber"])
def test_an_offset_is_taken_from_the_target(loss):
    ours = hg.GradientBoostingRegressor(10, loss=loss, **PLAIN).fit(X, Y + 8 * EXPOSURE, offset=8 * EXPOSURE)
    plain = hg.GradientBoostingRegressor(10, loss=loss, **PLAIN).fit(X, Y)
    np.testing.assert_allclose(ours.predict(X, offset=8 * EXPOSURE) - 8 * EXPOSURE, plain.predict(X), rtol=1e-5)


def logistic(y, raw):
    return expit(raw) - y, expit(raw) * expit(-raw)


def multinomial(y, raw):
    proba = softmax(raw, axis=1)
    return proba - np.eye(3)[y], proba * (1 - proba)


@pytest.mark.parametrize(
    ("cls", "function", "y"),
    [
        (hg.GradientBoostingRegressor, lambda y, raw: (raw - y, 1), Y),
        (hg.GradientBoostingClassifier, logistic, Y > 12),
        (hg.GradientBoostingClassifier, multinomial, np.digitize(Y, [11, 16])),
    ],
)
def test_a_function_gives_the_built_in_model_and_says_why_it_cannot_be_saved(cls, function, y):
    ours, built_in = (cls(10, **own, **PLAIN).fit(X, y, EXPOSURE + 1) for own in ({"loss": function}, {}))
    method = "predict_proba" if hasattr(ours, "classes_") else "predict"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(built_in, method)(X), rtol=1e-4)
    with pytest.raises(hg.ModelFileError, match=r'"loss" is a function.*holds no code'):
        hg.save(ours, io.BytesIO())


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (lambda y, raw: raw - y, "two arrays"),
        (lambda y, raw: (raw[1:], 1), "shape"),
        (lambda y, raw: (raw * np.nan, 1), "finite"),
        (lambda y, raw: (raw - y, 0), "no positive hessian"),
        ("gamma", "always positive"),
    ],
)
def test_an_unusable_loss_is_explained(loss, cause):
    with pytest.raises(hg.InputError, match=cause):
        hg.GradientBoostingRegressor(3, loss=loss).fit(X, Y - Y.min())


@pytest.mark.parametrize("model", [hg.GradientBoostingRegressor(5, loss="poisson"), hg.PoissonRegressor()])
def test_a_model_with_offsets_is_never_scored_without_them(model):
    random = np.random.default_rng(0)
    table, exposure = random.random((200, 2)), random.uniform(1, 50, 200)
    counts = random.poisson(exposure * (1 + table[:, 0]))
    model.fit(table, counts, offset=np.log(exposure))
    assert model.score(table, counts, offset=np.log(exposure)) > 0
    for score in model.score, lambda *rows: hg.evaluate(model, *rows):
        with pytest.raises(hg.InputError, match="fitted with an offset"):
            score(table, counts)


@pytest.mark.parametrize("loss", ["gamma", "tweedie"])
def test_the_default_fit_predicts_the_total_of_skewed_amounts(loss):
    random = np.random.default_rng(0)
    amounts, weights = Y * EXPOSURE * random.lognormal(0, 1.5, len(Y)), random.integers(1, 4, len(Y))
    model = hg.GradientBoostingRegressor(loss=loss, random_state=0).fit(X, amounts, weights, offset=np.log(EXPOSURE))
    assert weights @ model.predict(X, offset=np.log(EXPOSURE)) == pytest.approx(weights @ amounts, rel=1e-6)
    assert "add up to the training targets" in " ".join(model.explain().to_text("en").split())


@pytest.mark.parametrize(
    "model", [hg.GradientBoostingRegressor(5, loss="poisson"), hg.PoissonRegressor(alpha=0)], ids=repr
)
def test_a_report_refuses_offsets_and_a_fit_refuses_exposures_without_their_logarithm(model):
    with pytest.raises(hg.InputError, match="Give the logarithm"):
        model.fit(X, Y, offset=365 * EXPOSURE)
    with pytest.raises(hg.InputError, match="fitted with an offset"):
        hg.report(model.fit(X, Y, offset=np.log(EXPOSURE)), X, Y)
