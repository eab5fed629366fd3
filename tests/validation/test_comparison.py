import numpy as np
import pytest
from scipy import stats

from haogua.validation.comparison import across_periods, compare
from haogua.validation.outcomes import Outcomes, dummy_outcomes


def compared(truth, predicted, classes=(), auc=None, groups=None):
    outcomes = Outcomes(np.array(truth), np.array(predicted), np.ones(len(truth)), classes)
    return compare(outcomes, dummy_outcomes(outcomes), auc, groups)


def test_the_interval_of_accuracy_is_wilsons():
    result = compared([0] * 20 + [1] * 20, [0] * 26 + [1] * 14, "ab")
    assert result.interval == pytest.approx(stats.binomtest(34, 40).proportion_ci(method="wilson"), abs=1e-4)


def test_the_interval_of_the_mae_is_students():
    truth, predicted = np.random.default_rng(0).normal(size=(2, 12))
    expected = stats.ttest_1samp(np.abs(truth - predicted), 0).confidence_interval()
    assert compared(truth, predicted).interval == pytest.approx(expected)


def test_a_claim_on_accuracy_always_passes_the_exact_sign_test():
    standings = set()
    for wins in range(25):
        for losses in range(12):
            truth = [1] * 25 + [0] * 30
            predicted = [1] * wins + [0] * (25 - wins) + [1] * losses + [0] * (30 - losses)
            standing = compared(truth, predicted, "ab").standing
            standings.add(standing)
            assert (standing == "no_better") == (wins <= losses)
            if standing == "better":
                assert stats.binomtest(wins, wins + losses, alternative="greater").pvalue < 0.01
    assert standings == {"better", "unproven", "no_better"}


def test_duplicates_add_no_evidence():
    truth = np.array([0] * 6 + [1] * 4)
    once = compared(truth, truth, "ab")
    assert once.standing == "unproven"
    assert compared(truth.repeat(5), truth.repeat(5), "ab").standing == "better"
    grouped = compared(truth.repeat(5), truth.repeat(5), "ab", groups=np.arange(10).repeat(5))
    assert (grouped.standing, grouped.independent_rows) == ("unproven", 10)
    assert grouped.interval == pytest.approx(once.interval)


def test_a_model_that_only_ranks_a_rare_class_is_scored_by_its_auc():
    truth = [0] * 950 + [1] * 50
    result = compared(truth, [0] * 1000, "ab", auc=0.8)
    assert (result.standing, result.metric) == ("ranks", "auc")
    assert result.interval == pytest.approx((0.725, 0.875), abs=0.002)
    assert compared(truth, [0] * 1000, "ab", auc=0.55).standing == "no_better"


def test_one_huge_value_does_not_hide_a_good_model():
    truth = np.append(np.arange(40.0), 1e6)
    assert compared(truth, truth * 1.01).standing == "better"


def test_guessing_the_median_of_a_skewed_target_is_not_learning():
    truth = np.random.default_rng(0).lognormal(size=2000)
    assert compared(truth, np.full(2000, np.median(truth))).standing == "no_better"


def test_the_interval_of_the_auc_is_about_as_wide_as_its_spread():
    random, truth = np.random.default_rng(0), np.repeat([0, 1], 100)
    scores = random.normal(size=(400, 200)) + truth
    aucs = stats.mannwhitneyu(scores[:, 100:], scores[:, :100], axis=1).statistic / 100**2
    low, high = compared(truth, truth, "ab", auc=aucs.mean()).auc_interval
    assert (high - low) / 2 == pytest.approx(1.96 * aucs.std(), rel=0.15)


def test_the_interval_across_periods_holds_the_next_periods_score():
    random, held = np.random.default_rng(0), []
    for _ in range(400):
        *known, following = 10 + random.normal(size=(6, 1)) + random.normal(size=(6, 100))
        score, margin = np.mean(known), 1.96 * np.std(known) / np.sqrt(500)
        low, high = across_periods(score, (score - margin, score + margin), np.mean(known, axis=1), np.inf)
        held.append(low < following.mean() < high)
    assert np.mean(held) == pytest.approx(0.95, abs=0.03)
