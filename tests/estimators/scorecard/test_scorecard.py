import re

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

import haogua as hg
from cases.loans import loans

X, Y = loans(6000)
WEIGHTS = np.where(Y, 1, 2.5)


def fitted(X=X, y=Y, **parameters):
    return hg.ScorecardClassifier(**parameters).fit(X, y, WEIGHTS[: len(y)])


def bins_of(model, column):
    return model.explain()["points"].filter(pl.col("column") == column)


def outcomes(model):
    return dict(model.explain()["columns"].select("column", "outcome").rows())


def by_hand(card, X, figure):
    """Look each cell up by the printed labels alone, as a person would."""

    def look_up(cell, printed):
        for label, value in printed.items():
            if cell is not None and (label == f"= {cell}" or cell in label.split(", ")):
                return value
        for label, value in printed.items():
            ends = re.fullmatch(r"[\[(](.+), (.+)\)", label.replace("∞", "inf"))
            if ends and cell is not None and float(ends[1]) <= cell < float(ends[2]):
                return value
        return printed["missing"]

    printed = {name: dict(zip(own["bin"], own[figure], strict=True)) for (name,), own in card.group_by("column")}
    return pl.DataFrame({name: [look_up(cell, own) for cell in X[name]] for name, own in printed.items()})


def test_the_printed_points_add_up_to_the_score_even_on_the_edges():
    model, new = fitted(special_codes={"months": [-1]}), loans(300, seed=1)[0]
    edges = model.explain()["bins"].filter(pl.col("column") == "debt", pl.col("lower").is_not_null())["lower"]
    new = new.with_columns(new["debt"].scatter(range(len(edges)), edges), new["region"].scatter(9, "moon"))
    with pytest.warns(hg.HaoguaWarning, match="moon"):
        scores, lost = model.points(new), model.points_lost(new)
    card = model.explain()["points"]
    points = by_hand(card, new, "points")
    assert scores.dtype == np.int64
    assert scores.tolist() == points.sum_horizontal().to_list()
    for name in points.columns:
        best = bins_of(model, name)["points"].max()
        assert lost[:, X.columns.index(name)].tolist() == (best - points[name]).to_list()
    assert model.explain_prediction(new[0])["points"]["points"].sum() == scores[0]


def test_counts_woe_and_information_value_are_the_textbook_ones():
    model = fitted()
    card = model.explain()["points"]
    rows = by_hand(card, X, "bin").with_columns(good=WEIGHTS * (1 - Y), bad=WEIGHTS * Y)
    for name, iv in model.explain()["columns"].filter(outcome="kept").select("column", "iv").rows():
        own = bins_of(model, name).join(rows.group_by(bin=name).agg(pl.sum("good", "bad")), on="bin")
        good, bad = (own[f"{side}_right"].to_numpy() for side in ("good", "bad"))
        woe = np.log((bad / bad.sum()) / (good / good.sum()))
        expected = np.array([good + bad, bad / (good + bad), woe]).T
        np.testing.assert_allclose(own.select("count", "bad_rate", "woe"), expected)
        assert iv == pytest.approx((bad / bad.sum() - good / good.sum()) @ woe)


@pytest.mark.parametrize("scale", [(600, 19, 50), (500, 50, 20)])
def test_scores_are_scikit_learns_regression_on_the_scale_asked_for(scale):
    base, odds, doubling = scale
    model = fitted(base_points=base, base_odds=odds, points_to_double=doubling)
    woe, scores = by_hand(model.explain()["points"], X, "woe"), model.points(X)
    log_odds = LogisticRegression(tol=1e-10).fit(woe, Y, WEIGHTS).decision_function(woe)
    assert np.abs(scores - (base + doubling * np.log2(np.exp(-log_odds) / odds))).max() <= (woe.width + 1) / 2
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], 1 / (1 + odds * 2 ** ((scores - base) / doubling)))


def test_sampling_weights_give_one_card_whether_or_not_they_average_one():
    scaled = hg.ScorecardClassifier().fit(X, Y, WEIGHTS / WEIGHTS.mean())
    np.testing.assert_array_equal(scaled.points(X), fitted().points(X))


def test_bins_are_monotone_and_large_enough_unless_told_otherwise():
    def steps(model, name):
        return set(np.sign(np.diff(bins_of(model, name)["woe"][:-1])))

    model = fitted(min_bin_share=0.1, max_bins=5)
    assert [steps(model, name) for name in ("income", "debt", "age")] == [{-1}, {1}, {1}]
    card = model.explain()["points"].filter(pl.col("bin") != "missing")
    assert card["share"].min() >= 0.1
    assert card["column"].value_counts()["count"].max() == 5
    assert steps(fitted(monotonic=False), "age") == steps(fitted(monotonic_cst={"age": 0}), "age") == {-1, 1}
    assert steps(fitted(monotonic_cst={"age": -1}), "age") == {-1}


def test_gaps_and_codes_stand_apart_and_rare_levels_together():
    model = fitted(special_codes={"months": [-1], "region": ["west"]})
    assert bins_of(model, "months").filter(bin="= -1")["count"].item() == WEIGHTS[X["months"] == -1].sum()
    assert bins_of(model, "income").filter(bin="missing")["woe"].item() > 0.3
    regions = bins_of(model, "region")["bin"].to_list()
    assert [label.count("isle") for label in regions if "isle" in label] == [20]
    assert "west" in regions


@pytest.mark.parametrize(
    "levels",
    [[letter + digit for letter in "ABCDE" for digit in "1234"], [f"{low}-{low + 4}" for low in range(0, 100, 5)]],
)
def test_grades_and_bands_keep_their_order_unless_the_rates_refute_it(levels):
    random = np.random.default_rng(0)
    ranks = np.minimum(random.exponential(6, 1500), 19).astype(int)
    table, chances = {"grade": np.array(levels)[ranks]}, random.random(1500)

    def points(y, **parameters):
        return hg.ScorecardClassifier(**parameters).fit(table, y).points({"grade": levels})

    steps = np.diff(points(chances < 0.05 + ranks / 40))
    assert steps.max() == 0 > steps.min()
    zigzag = chances < 0.05 + ranks / 40 + 0.4 * (ranks % 2)
    assert np.diff(points(zigzag)).max() > 0
    assert np.diff(points(zigzag, monotonic_cst={"grade": 1})).max() == 0


def test_a_cutoff_in_points_decides_the_class():
    scores = fitted().points(X)
    cutoff = int(np.median(scores))
    assert cutoff in scores
    np.testing.assert_array_equal(fitted(cutoff=cutoff).predict(X), scores < cutoff)


def test_a_few_gaps_earn_no_points_of_their_own():
    few = X.with_columns(X["debt"].clone().scatter(np.flatnonzero(Y)[:3], None))
    assert bins_of(fitted(few), "debt").filter(bin="missing").select("bad", "woe").row(0) == (3, 0)


def test_fixed_bins_are_kept_and_merged_only_to_follow_a_given_direction():
    edges = {"age": [60, 30, 45, 79], "region": [["south"], ["north", "west"]]}
    model = fitted(edges=edges)
    assert bins_of(model, "age")["bin"].to_list()[:-1] == ["(-∞, 30)", "[30, 45)", "[45, 60)", "[60, 79)", "[79, ∞)"]
    assert bins_of(model, "region")["bin"].to_list()[:2] == ["south", "north, west"]
    merged = bins_of(fitted(edges=edges, monotonic_cst={"age": 1}), "age")
    assert merged["bin"][0] == "(-∞, 60)"
    assert (np.diff(merged["woe"][:-1]) > 0).all()


def test_each_column_that_is_left_out_has_its_reason():
    random = np.random.default_rng(0)
    cause, noise = random.normal(size=(2, 6000))
    y = (2 * cause - 0.8 * noise + random.logistic(size=6000) > 1).astype(int)
    table = {"cause": cause, "twin": cause + noise / 10, "proxy": cause + noise, "same": np.ones(6000)}
    model = hg.ScorecardClassifier().fit(table | {"day": np.datetime64("2020-01-01") + y}, y)
    expected = {"cause": "kept", "twin": "correlated", "proxy": "wrong_sign", "same": "one_bin", "day": "date"}
    assert outcomes(model) == expected
    assert outcomes(fitted(min_iv=0.2))["months"] == "weak"


@pytest.mark.parametrize("weights", [(1, 1), (1, 20.5), (20.5, 1)])
@pytest.mark.filterwarnings("ignore:No column")
def test_noise_seldom_gets_on_the_card(weights):
    random = np.random.default_rng(0)
    y = random.random(1000) < 0.3
    numbers = np.where(random.random((1000, 150)) < 0.1, np.nan, random.normal(size=(1000, 150)))
    levels = {f"c{number}": random.integers(30, size=1000).astype(str) for number in range(30)}
    for noise, most in (numbers, 0.17), (levels, 0.1):
        found = outcomes(hg.ScorecardClassifier().fit(noise, y, np.where(y, *weights)))
        assert np.mean([own != "one_bin" for own in found.values()]) <= most


def test_given_numbers_mean_what_single_precision_cells_are_printed_as():
    tenths = np.arange(2000) % 10
    y = np.random.default_rng(0).random(2000) < np.where(tenths == 1, 0.8, tenths / 20)
    model = hg.ScorecardClassifier(edges={"v": [0.7]}, special_codes={"v": [0.1]})
    card = model.fit({"v": np.float32(tenths / 10)}, y).explain()["points"]
    assert card.select("bin", "count").rows()[:3] == [("(-∞, 0.7)", 1200), ("[0.7, ∞)", 600), ("= 0.1", 200)]


def test_a_request_that_comes_to_nothing_gives_a_warning():
    with pytest.warns(hg.HaoguaWarning, match='"debt" was given .* doesn.t move in the direction'):
        model = fitted(edges={"debt": [0.3, 0.6]}, monotonic_cst={"debt": -1})
    assert outcomes(model)["debt"] == "one_bin"
    with pytest.warns(hg.HaoguaWarning, match="special codes.*-7"):
        fitted(special_codes={"months": [-7, -1]})


def test_a_card_without_columns_scores_the_base_rate():
    with pytest.warns(hg.HaoguaWarning, match="same score"):
        model = hg.ScorecardClassifier().fit({"x": np.ones(200)}, np.arange(200) < 10)
    assert model.points({"x": [1]}).tolist() == model.explain()["points"]["points"].to_list() == [600]
    assert "600" in model.explain_prediction({"x": 1}).to_text()


def test_a_higher_score_means_less_of_the_positive_class_however_it_is_chosen():
    labels = np.where(Y, "bad", "good")
    np.testing.assert_array_equal(fitted(y=labels).points(X), fitted().points(X))
    given, turned = fitted(y=labels, pos_label="good"), fitted(y=labels).set_positive_class("good")
    assert given.points(X)[Y == 1].mean() > given.points(X)[Y == 0].mean()
    np.testing.assert_array_equal(turned.points(X), given.points(X))
    np.testing.assert_allclose(turned.predict_proba(X), fitted(y=labels).predict_proba(X), atol=0.004)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"edges": {"incme": [1]}}, "income"),
        ({"edges": {"income": 5}}, "a list for each column"),
        ({"edges": {"income": ["low"]}}, "holds numbers"),
        ({"special_codes": {"income": [np.nan]}}, "holds numbers"),
        ({"edges": {"income": range(101)}}, "more than 100"),
        ({"edges": {"region": [1, 2]}}, "groups of levels"),
        ({"edges": {"region": [["west"], ["west"]]}}, "more than one group"),
        ({"monotonic_cst": {"region": 1}}, "region"),
        ({"pos_label": 7}, "7"),
    ],
)
def test_bad_parameters_are_refused(parameters, message):
    with pytest.raises(hg.InputError, match=message):
        fitted(**parameters)
