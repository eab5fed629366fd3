import numpy as np
import pytest
from sklearn import metrics as sk

from haogua.validation.objectives import Objective, bootstrap, decisions


def outcomes(n_classes, n_rows=150):
    random = np.random.default_rng(n_classes)
    truth = random.integers(n_classes, size=n_rows)
    # Few distinct probabilities, so that many rows tie.
    counts = random.integers(1, 4, (n_rows, n_classes)) + np.eye(n_classes)[truth]
    return truth, counts / counts.sum(axis=1, keepdims=True), random.integers(0, 3, (3, n_rows)).astype(float)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_metrics_of_classes_are_scikit_learns_under_every_weighting(n_classes):
    truth, proba, weightings = outcomes(n_classes)
    decided, positive = proba.argmax(axis=1), 1 if n_classes == 2 else None
    ranking = (truth, proba[:, 1]) if positive else (np.eye(n_classes)[truth], proba)
    average = "binary" if positive else "macro"
    references = {
        "log_loss": lambda w: sk.log_loss(truth, proba, sample_weight=w),
        "accuracy": lambda w: sk.accuracy_score(truth, decided, sample_weight=w),
        "balanced_accuracy": lambda w: sk.balanced_accuracy_score(truth, decided, sample_weight=w),
        "f1": lambda w: sk.f1_score(truth, decided, average=average, sample_weight=w),
        "f_beta": lambda w: sk.fbeta_score(truth, decided, beta=3, average=average, sample_weight=w),
        "auc": lambda w: sk.roc_auc_score(*ranking, sample_weight=w),
        "average_precision": lambda w: sk.average_precision_score(*ranking, sample_weight=w),
    }
    for metric, reference in references.items():
        values = Objective(metric, positive, 3).values(truth, proba, decided, weightings)
        assert values == pytest.approx([reference(weights) for weights in weightings]), metric


@pytest.mark.parametrize(
    ("metric", "reference"), [("rmse", sk.root_mean_squared_error), ("mae", sk.mean_absolute_error)]
)
def test_metrics_of_numbers_are_scikit_learns(metric, reference):
    truth, predicted, weights = np.random.default_rng(0).random((3, 40))
    [value] = Objective(metric).values(truth, predicted[:, None], predicted, weights[None])
    assert value == pytest.approx(reference(truth, predicted, sample_weight=weights))


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("metric", ["f1", "f_beta", "balanced_accuracy"])
def test_no_threshold_beats_the_best(metric, positive):
    truth, proba, weightings = outcomes(2)
    objective, weights = Objective(metric, positive, 0.5), weightings[:1] + 1

    def value(threshold):
        return objective.values(truth, proba, decisions(proba, positive, threshold), weights)[0]

    tried = [value(threshold) for threshold in np.unique(proba[:, positive])[1:]]
    assert value(objective.best_threshold(truth, proba, weights[0])) == pytest.approx(max(tried))


def test_the_bootstrap_draws_whole_groups_and_gives_a_means_standard_error():
    values = np.random.default_rng(0).normal(size=100)
    weightings = np.vstack(list(bootstrap(np.ones(500), np.tile(np.arange(100) * 7, 5), 1000, seed=0)))
    assert (weightings[:, :100] == weightings[:, 400:]).all()
    assert (weightings @ np.tile(values, 5) / 500).std() == pytest.approx(values.std() / 10, rel=0.1)
