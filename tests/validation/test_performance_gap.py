import numpy as np
import pytest
from sklearn import metrics

from haogua.validation.outcomes import Outcomes
from haogua.validation.performance_gap import performance_gaps

ROWS = 400


def two_models(random, n_classes):
    """The first is the noisier, and has many tied scores, as a small tree does."""
    if not n_classes:
        truth = random.normal(size=ROWS)
        return [Outcomes(truth, truth + random.normal(0, noise, ROWS), np.ones(ROWS)) for noise in (1.2, 1)]
    truth = random.integers(n_classes, size=ROWS)
    signal = np.eye(n_classes)[truth] + random.normal(size=(ROWS, n_classes))
    pair = (signal + random.normal(size=signal.shape)).round(), signal
    return [Outcomes(truth, own.argmax(axis=1), np.ones(ROWS), tuple(range(n_classes)), own) for own in pair]


def loss(metric, own, positive):
    if metric == "auc":
        codes = own.classes if positive is None else [positive]
        return -np.mean([metrics.roc_auc_score(own.truth == code, own.scores[:, code]) for code in codes])
    return {
        "mae": metrics.mean_absolute_error,
        "rmse": metrics.root_mean_squared_error,
        "accuracy": metrics.zero_one_loss,
    }[metric](own.truth, own.predicted)


@pytest.mark.parametrize(
    ("n_classes", "positive", "names"), [(0, None, ["mae", "rmse"]), (2, 1, ["auc"]), (3, None, ["accuracy", "auc"])]
)
def test_gaps_are_scikit_learns_and_errors_are_their_spread_over_tables(n_classes, positive, names):
    random = np.random.default_rng(0)
    pairs = [two_models(random, n_classes) for _ in range(200)]
    found = [list(performance_gaps(*pair, positive, np.arange(ROWS))) for pair in pairs]
    assert [gap.metric for gap in found[0]] == names
    for name, gaps in zip(names, zip(*found, strict=True), strict=True):
        assert gaps[0].size == pytest.approx(loss(name, pairs[0][0], positive) - loss(name, pairs[0][1], positive))
        spread = np.std([gap.size for gap in gaps])
        assert np.mean([gap.standard_error for gap in gaps]) == pytest.approx(spread, rel=0.15)


def test_duplicates_of_a_row_add_no_certainty():
    pair, copies = two_models(np.random.default_rng(0), 2), np.arange(ROWS).repeat(4)
    (once,) = performance_gaps(*pair, 1, np.arange(ROWS))
    (copied,) = performance_gaps(*(own.take(copies) for own in pair), 1, copies)
    assert copied[1:] == pytest.approx(once[1:])
