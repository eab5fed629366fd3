import numpy as np

from haogua.algorithms.feature_selection.search import las_vegas, stepwise


def chosen(trials):
    return np.flatnonzero(trials.best).tolist()


def test_las_vegas_prefers_a_lower_cost_then_fewer_columns_and_stops_after_its_patience():
    trials = las_vegas(lambda subsets: [2.0 - each[1] - each[3] for each in subsets], 5, patience=200, seed=0)
    assert chosen(trials) == [1, 3]
    assert trials.subsets[0].all()
    assert len(trials.costs) - 1 - np.flatnonzero(trials.won)[-1] == 200


def test_only_both_directions_undo_an_early_choice():
    costs = {(0,): 5, (1,): 7, (2,): 8, (0, 1): 4, (0, 2): 4.5, (1, 2): 1, (0, 1, 2): 2}

    def costs_of(subsets):
        return [costs[tuple(np.flatnonzero(each))] for each in subsets]

    def search(direction, size=None):
        return chosen(stepwise(costs_of, np.arange(3), direction, size))

    assert (search("forward"), search("both"), search("backward")) == ([0, 1, 2], [1, 2], [1, 2])
    assert (search("forward", 2), search("backward", 1), search("both", 2)) == ([0, 1], [1], [0, 1])
