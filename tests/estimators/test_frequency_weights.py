"""A table of counts, given as weights, teaches as much as the rows that it counts."""

import itertools

import numpy as np
import pytest

import haogua as hg

RANDOM = np.random.default_rng(0)
COMBINATIONS = np.array(list(itertools.product(range(3), range(3), range(2))), float)
CHANCES = np.where((COMBINATIONS[:, 0] == 1) | (COMBINATIONS[:, 1] + COMBINATIONS[:, 2] == 3), 0.85, 0.15)
YES = RANDOM.binomial(60, CHANCES)
X, Y, COUNTS = np.r_[COMBINATIONS, COMBINATIONS], np.repeat([1, 0], len(YES)), np.r_[YES, 60 - YES]


@pytest.mark.parametrize(
    "model",
    [
        hg.BaggingClassifier(),
        hg.BaggingClassifier(disjoint=True),
        hg.BaggingClassifier(bootstrap=False, max_samples=0.5),
        hg.DecisionTreeClassifier(pruning="reduced_error"),
        hg.DecisionTreeClassifier(pruning="cost_complexity"),
        hg.AutoClassifier(candidates=["naive-bayes", "cart"]),
        hg.MLPClassifier(early_stopping=True, learning_rate_init=0.02),
        hg.SVC(probability=True, scale=True),
    ],
    ids=repr,
)
def test_the_probabilities_of_a_frequency_table_are_learned(model):
    proba = model.set_params(random_state=0).fit(X, Y, COUNTS).predict_proba(COMBINATIONS)[:, 1]
    assert np.abs(proba - CHANCES).mean() < 0.08


def test_bagging_gives_no_out_of_bag_score_for_a_frequency_table():
    assert "frequency table" in str(hg.BaggingClassifier(random_state=0).fit(X, Y, COUNTS).explain())
    with pytest.raises(hg.InputError, match="oob_score=False"):
        hg.BaggingClassifier(oob_score=True).fit(X, Y, COUNTS)
