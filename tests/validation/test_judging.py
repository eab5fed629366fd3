from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from haogua.algorithms.ensemble.stacking import blend, learn_blend_weights
from haogua.validation.objectives import Objective
from haogua.validation.racing_rules import Gap, HeldOut, PairedComparison

ROWS = 1000
TRUTH, FIRST, SECOND = np.random.default_rng(0).normal(size=(3, ROWS))


def judged(*misses):
    answers = np.array([np.zeros(ROWS), *(TRUTH + each for each in misses)])[:, :, None]
    return PairedComparison(answers, HeldOut(TRUTH, np.ones(ROWS), np.arange(ROWS)), Objective("rmse"), None, seed=0)


def test_the_standard_error_is_that_of_paired_differences():
    judgement = judged(0.52 * FIRST, 0.5 * SECOND)
    squares = (0.52 * FIRST) ** 2 - (0.5 * SECOND) ** 2
    assert judgement.gaps[1].noise == pytest.approx(squares.std() / np.sqrt(ROWS) / (2 * 0.51), rel=0.15)


def test_a_gap_within_the_noise_is_a_tie_and_a_steady_one_is_not():
    shuffled = np.random.default_rng(1).permutation(FIRST)
    assert judged(0.505 * shuffled, 0.5 * FIRST).as_good_as_the_best() == [1, 2]
    assert judged(0.505 * FIRST, 0.5 * FIRST).as_good_as_the_best() == [2]


def test_one_huge_miss_cannot_hide_in_its_own_noise():
    judgement = judged(0.5 * FIRST + 12 * (np.arange(ROWS) == 0), 0.5 * FIRST)
    assert judgement.gaps[1].size < 1.3 * judgement.gaps[1].noise
    assert judgement.as_good_as_the_best() == [2]


def test_a_worse_model_survives_only_if_it_would_help_a_blend():
    assert judged(0.8 * FIRST, 0.6 * SECOND, 0.4 * FIRST).survivors() == [0, 2, 3]


@pytest.mark.parametrize("groups", [np.arange(30), np.arange(ROWS) % 3])
def test_a_few_rows_or_groups_show_no_clear_loser(groups):
    truth = TRUTH[: len(groups)]
    answers = np.array([0 * truth, 3 * truth, truth])[:, :, None]
    judgement = PairedComparison(answers, HeldOut(truth, np.ones(len(truth)), groups), Objective("rmse"), None, seed=0)
    assert judgement.survivors() == [0, 1, 2]


def test_a_blend_is_clearly_better_only_where_the_errors_differ():
    comparison = judged(0.3 * FIRST, 0.3 * SECOND)
    assert comparison.single_winner(comparison.blend(), [True] * 3) is None
    assert judged(0.1 * FIRST, 0.11 * FIRST).blend() is None


def test_a_blend_that_is_not_clearly_better_replaces_only_a_complex_model():
    comparison = judged(0.3 * FIRST, 0.3 * SECOND)
    unclear, worse = (replace(comparison.blend(), gap=Gap(size, 0.01)) for size in (0.005, 0.02))
    simplest = comparison.as_good_as_the_best()[0]
    assert comparison.single_winner(unclear, [True, True, True]) == simplest
    assert comparison.single_winner(unclear, [True, False, False]) is None
    assert comparison.single_winner(worse, [True, False, False]) == simplest


def test_shares_of_numbers_follow_the_inverse_variances():
    answers = np.array([TRUTH + FIRST, TRUTH + 2 * SECOND])[:, :, None]
    assert learn_blend_weights(answers, TRUTH, np.ones(ROWS)).tolist() == [0.8, 0.2]


def test_powers_of_probabilities_recover_the_true_model():
    random = np.random.default_rng(0)
    first, second, noise = random.normal(size=(3, 5000, 3))
    truth = (1.5 * first + 0.5 * second + random.gumbel(size=first.shape)).argmax(axis=1)
    answers = softmax([first, second, noise], axis=2)
    says = learn_blend_weights(answers, truth, np.ones(5000))
    assert says == pytest.approx([1.5, 0.5, 0], abs=0.08)
    assert says[2] == 0
    assert np.abs(blend(answers, says) - softmax(1.5 * first + 0.5 * second, axis=1)).mean() < 0.01
