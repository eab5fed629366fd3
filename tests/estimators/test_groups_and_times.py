"""Every estimator that holds rows out keeps a group together, and holds out later rows if it is given times."""

import numpy as np
import pytest
from sklearn.metrics import log_loss
from sklearn.utils.validation import has_fit_parameter

import haogua as hg
from haogua.algorithms.data.splits import Relations

WHO = np.repeat(np.arange(100), 5)


@pytest.mark.parametrize("told", [False, True], ids=["found", "given"])
def test_boosting_stops_in_time_on_monthly_snapshots(told):
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 8))
    y = random.uniform(size=4000) < 1 / (1 + np.exp(1 - X[:, 0] - X[:, 1] / 2))
    months = np.vstack([np.c_[X[:1500], np.full(1500, month)] for month in range(6)])
    options = {"groups": np.tile(np.arange(1500), 6)} if told else {}
    model = hg.GradientBoostingClassifier(random_state=0).fit(months, np.tile(y[:1500], 6), **options)
    loss = log_loss(y[1500:], model.predict_proba(np.c_[X[1500:], np.full(2500, 3)]))
    assert loss < 0.95 * log_loss(y[1500:], np.full(2500, y.mean()))


@pytest.mark.parametrize(
    "model",
    [
        hg.GradientBoostingRegressor(random_state=0),
        hg.KNeighborsRegressor("cv"),
        hg.Ridge("cv"),
        hg.Lasso("cv"),
        hg.DecisionTreeRegressor(pruning="cost_complexity", random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_groups_keep_a_model_from_memorising_noise(model):
    random = np.random.default_rng(0)
    X = random.normal(size=(100, 60))[WHO] + random.normal(0, 0.1, (500, 60))
    y = random.normal(size=100)[WHO]
    apart, together = (model.fit(X, y, groups=groups).score(X, y) for groups in (np.arange(500), WHO))
    assert together < 0.6 * apart


def test_groups_reach_the_lasso_inside_a_selector():
    random = np.random.default_rng(0)
    X = random.normal(size=(100, 60))[WHO] + random.normal(0, 0.1, (500, 60))
    y, selector = random.normal(size=100)[WHO], hg.EmbeddedSelector(method="lasso", random_state=0)
    apart, together = (selector.fit(X, y, groups=groups).get_support().sum() for groups in (np.arange(500), WHO))
    assert together < 0.5 * apart


def test_groups_stop_a_network_before_it_memorises_noise():
    """Ten groups are held out, whose loss can fall by luck for one seed. So the median of five is compared."""
    epochs = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        X = random.normal(size=(100, 60))[WHO] + random.normal(0, 0.1, (500, 60))
        y, model = random.normal(size=100)[WHO], hg.MLPRegressor(early_stopping=True, random_state=seed)
        epochs.append([model.fit(X, y, groups=groups).n_iter_ for groups in (np.arange(500), WHO)])
    apart, together = np.median(epochs, axis=0)
    assert together < 0.5 * apart


def test_times_choose_k_for_later_rows():
    """Shuffled, a row's best guide is the row beside it in time. Later rows have no such neighbour."""
    random = np.random.default_rng(0)
    days = np.arange(600.0)
    y = np.sin(days / 3) + random.normal(0, 0.05, 600)
    assert hg.KNeighborsRegressor("cv").fit(days[:, None], y).n_neighbors_ <= 3
    assert hg.KNeighborsRegressor("cv").fit(days[:, None], y, times=days).n_neighbors_ >= 10


@pytest.mark.parametrize("name", ["AutoClassifier", "SVC", "MLPClassifier", "StepwiseSelector", "C45Classifier"])
def test_both_arguments_are_taken_and_their_length_is_checked(name):
    model = getattr(hg, name)()
    assert has_fit_parameter(model, "groups") and has_fit_parameter(model, "times")
    with pytest.raises(hg.InputError, match="groups"):
        model.fit(np.arange(40.0).reshape(20, 2), np.arange(20) % 2, groups=[1, 2, 3])


@pytest.mark.parametrize("seed", range(20))
def test_no_split_parts_a_group_or_learns_from_the_future(seed):
    random = np.random.default_rng(seed)
    groups, y = random.integers(random.integers(5, 150), size=200), random.normal(size=200)
    times = np.where(random.random(200) < 0.05, np.nan, random.integers(random.integers(2, 60), size=200))
    splits = Relations(groups, times).folds(y, 5, seed)
    assert splits
    for training, held_out in splits:
        assert set(groups[training]).isdisjoint(groups[held_out])
        assert times[training].max() < times[held_out].min()
    held_out = Relations(groups, times).hold_out(y, 0.2, seed)
    assert held_out.any() and set(groups[held_out]).isdisjoint(groups[~held_out])
