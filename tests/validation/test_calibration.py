import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from haogua.validation.calibration import bands, calibrate


def test_the_bins_are_scikit_learns():
    random = np.random.default_rng(0)
    proba = random.beta(1, 3, 1000)
    truth = (random.random(1000) < proba).astype(float)
    calibration = calibrate(proba, truth, are_chances=True)
    actual, predicted = calibration_curve(truth, proba, n_bins=10, strategy="quantile")
    assert calibration.actual == pytest.approx(actual)
    assert calibration.predicted == pytest.approx(predicted)


@pytest.mark.parametrize("are_chances", [True, False])
def test_calibrated_predictions_are_seldom_flagged_and_overconfident_ones_are(are_chances):
    random = np.random.default_rng(0)
    honest, bold = 0, 0
    for _ in range(200):
        scores = random.normal(size=600)
        said, overdone = (1 / (1 + np.exp(-factor * scores)) for factor in (1, 3))
        truth = 1.0 * (random.random(600) < said) if are_chances else random.normal(said, 0.3)
        honest += calibrate(said, truth, are_chances=are_chances).is_off
        bold += calibrate(overdone, truth, are_chances=are_chances).is_off
    assert honest <= 3
    assert bold == 200


@pytest.mark.parametrize("are_chances", [True, False])
def test_rows_that_err_together_are_one_piece_of_evidence(are_chances):
    random, groups = np.random.default_rng(0), np.arange(1200) // 20
    as_rows, as_groups = 0, 0
    for _ in range(50):
        said = random.random(60)
        truth = 1.0 * (random.random(60) < said) if are_chances else random.normal(said, 0.3)
        as_rows += calibrate(said[groups], truth[groups], are_chances=are_chances).is_off
        as_groups += calibrate(said[groups], truth[groups], groups, are_chances=are_chances).is_off
    assert as_rows > 40
    assert as_groups <= 1


def test_a_value_that_most_rows_have_takes_one_bin():
    sizes = np.bincount(bands(np.array([100_000, *[1] * 900]), 10))
    assert sizes[0] == 1
    assert sizes[1:] == pytest.approx([100] * 9, abs=2)
