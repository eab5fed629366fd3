import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from sklearn.metrics import roc_auc_score
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.stats import diagnostic, oneway, outliers_influence, sandwich_covariance

import haogua as hg
from haogua.tables.level_order import known_order

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:haogua")

ROWS = 400
COLUMNS = ["x", "g", "z"]


def sample():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(50, 10, ROWS), "g": random.choice(["a", "b", "c"], ROWS)})
    table["z"] = random.normal(size=ROWS) + table.x / 20
    table["school"] = random.integers(40, size=ROWS)
    score = (table.x - 50) / 20 + 0.6 * (table.g == "b") + random.normal(0, 0.4, 40)[table.school]
    table["years"], table["w"] = random.uniform(0.5, 3, (2, ROWS))
    table["copies"] = random.integers(1, 4, ROWS)
    table["linear"] = score + random.normal(size=ROWS) * (1 + (table.g == "c"))
    table["logistic"] = 1 * (score + random.logistic(size=ROWS) > 0)
    table["ordinal"] = table["multinomial"] = np.digitize(score + random.logistic(size=ROWS), [-1, 0.2, 1.5])
    table["poisson"] = random.poisson(np.exp(score / 2) * table.years)
    return table


TABLE = sample()
DESIGN = np.column_stack([np.ones(ROWS), TABLE.x, TABLE.g == "b", TABLE.g == "c", TABLE.z])
FAMILIES = ["linear", "logistic", "poisson", "multinomial", "ordinal"]


def regress(family, table=TABLE, **options):
    options = {"keep": COLUMNS, "exposure": "years" if family == "poisson" else None} | options
    return hg.regress(table, family, family=family, **options)


def text(working):
    return working.to_text(width=2000)


def value(grid, key, column="value"):
    return grid.filter(grid[:, 0] == key)[column].item()


def assert_same_terms(found, estimates, errors, df=math.inf):
    """Six digits of every figure."""
    estimates, errors = np.asarray(estimates), np.asarray(errors)
    margins = stats.t.ppf(0.975, df) * errors
    expected = [
        estimates,
        errors,
        2 * stats.t.sf(np.abs(estimates / errors), df),
        estimates - margins,
        estimates + margins,
    ]
    assert_allclose(found["estimate", "standard_error", "p_value", "low", "high"].to_numpy().T, expected, rtol=1e-6)


def peer_of(family, design=DESIGN, weights=None, **fit):
    y = TABLE[family].to_numpy()
    if family == "linear":
        return sm.WLS(y, design, 1.0 if weights is None else weights).fit(use_t=True, **fit)
    if family == "multinomial":
        return sm.MNLogit(y, design).fit(disp=False, tol=1e-13, **fit)
    if family == "logistic":
        return sm.GLM(y, design, sm.families.Binomial(), var_weights=weights).fit(tol=1e-13, **fit)
    return sm.GLM(y, design, sm.families.Poisson(), exposure=TABLE.years.to_numpy(), var_weights=weights).fit(
        tol=1e-13, **fit
    )


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize("family", ["linear", "logistic", "poisson"])
@pytest.mark.parametrize("kind", ["classical", "robust", "group", "weight", "weight and group"])
def test_estimates_errors_and_joint_tests_are_statsmodels(family, kind):
    options, fit = {}, {}
    if kind != "classical":
        options["errors"], fit["cov_type"] = "robust", "HC1" if family == "linear" else "HC0"
    if "group" in kind:
        options["group"], fit = "school", {"cov_type": "cluster", "cov_kwds": {"groups": TABLE.school.to_numpy()}}
    if "weight" in kind:
        options["weight"], fit["weights"] = "w", TABLE.w.to_numpy()
    working, peer = regress(family, **options), peer_of(family, **fit)
    df = math.inf if family != "linear" else 39 if "group" in kind else ROWS - 5
    assert_same_terms(working["coefficients"], peer.params, peer.bse, df)
    assert_allclose(working["coefficients"]["p_value"], peer.pvalues, rtol=1e-6)
    joint = peer.wald_test(np.eye(5)[2:4], scalar=True)
    found = [value(working["joint_tests"], "g", column) for column in ("statistic", "p_value")]
    assert_allclose(found, [joint.statistic, joint.pvalue], rtol=1e-6)
    crude = peer_of(family, DESIGN[:, [0, 2, 3]], **fit)
    assert_allclose(working["crude"]["estimate", "p_value"][1:3], np.c_[crude.params, crude.pvalues][1:], rtol=1e-6)


def test_hc3():
    peer = peer_of("linear", cov_type="HC3")
    assert_same_terms(regress("linear", errors="hc3")["coefficients"], peer.params, peer.bse, ROWS - 5)


def sandwich(scores, hessian, options):
    if not options:
        return np.linalg.inv(-hessian)
    arrays = scores, np.linalg.inv(hessian)
    if "group" in options:
        return sandwich_covariance.cov_cluster(arrays, TABLE.school.to_numpy())
    return sandwich_covariance.cov_white_simple(arrays, use_correction=False)


@pytest.mark.parametrize("options", [{}, {"errors": "robust"}, {"group": "school"}])
def test_multinomial(options):
    working, peer = regress("multinomial", **options), peer_of("multinomial")
    params = peer.params.ravel("F")
    covariance = sandwich(peer.model.score_obs(params), peer.model.hessian(params), options)
    assert_same_terms(working["coefficients"], params, np.sqrt(np.diag(covariance)))
    assert working["coefficients"]["class"].to_list() == ["1"] * 5 + ["2"] * 5 + ["3"] * 5
    own = [2, 3, 7, 8, 12, 13]
    statistic = params[own] @ np.linalg.solve(covariance[np.ix_(own, own)], params[own])
    assert value(working["joint_tests"], "g", "statistic") == pytest.approx(statistic, rel=1e-6)


@pytest.mark.parametrize("options", [{}, {"errors": "robust"}, {"group": "school"}, {"weight": "w"}])
def test_ordinal(options):
    """statsmodels' own derivatives are finite differences of about five digits, so finer ones are taken here."""
    model, found = OrderedModel(TABLE.ordinal.to_numpy(), DESIGN[:, 1:], distr="logit"), regress("ordinal", **options)
    weights, params = TABLE.w.to_numpy() if "weight" in options else 1, found["coefficients"]["estimate"].to_numpy()

    def by_row(at):
        return weights * model.loglikeobs(np.r_[at[3:], at[0], np.log(np.diff(at[:3]))])

    def derivative(function, at):
        steps = np.diag([1e-2, 1e-2, 1e-2, 2e-4, 1e-2, 1e-2, 4e-3]) / 4
        sums = [8 * (function(at + h) - function(at - h)) - function(at + 2 * h) + function(at - 2 * h) for h in steps]
        return np.array(sums).T / (12 * np.diag(steps))

    scores, hessian = derivative(by_row, params), derivative(lambda at: derivative(by_row, at).sum(axis=0), params)
    best = params - np.linalg.solve(hessian, scores.sum(axis=0))
    assert_same_terms(found["coefficients"], best, np.sqrt(np.diag(sandwich(scores, hessian, options))))
    assert found["coefficients"]["term"][:4].to_list() == ["0|1", "1|2", "2|3", "x"]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("options", [{}, {"errors": "robust"}, {"group": "school"}])
def test_a_frequency_is_that_many_rows(family, options):
    weighted = regress(family, frequency="copies", **options)
    repeated = regress(family, TABLE.loc[TABLE.index.repeat(TABLE.copies)], **options)
    for key in ("coefficients", "fit", "checks", "characteristics", "table"):
        pd.testing.assert_frame_equal(weighted[key].to_pandas(), repeated[key].to_pandas(), rtol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_scale_of_survey_weights_and_of_columns_changes_no_test(family):
    plain = regress(family, weight="w")
    scaled = regress(family, TABLE.assign(w=TABLE.w * 1e6, x=TABLE.x * 1e-9, z=TABLE.z * 1e3 + 1e9), weight="w")
    assert_allclose(scaled["joint_tests"]["p_value"], plain["joint_tests"]["p_value"], rtol=1e-6)


@pytest.mark.parametrize(
    ("pair", "term"), [(("x", "z"), "x × z"), (("g", "x"), "g=a × x"), (("g", "copies"), "g=a × copies=2")]
)
def test_interactions_and_reference_levels(pair, term):
    working = regress(
        "linear", keep=[*COLUMNS, "copies"], interactions=[pair], reference={"g": "c"}, categorical="copies"
    )
    names = {"g": "C(g, Treatment('c'))", "copies": "C(copies)", "x": "x", "z": "z"}
    crossed = f"{names[pair[0]]}:{names[pair[1]]}"
    peer = smf.ols(f"linear ~ {' + '.join(names.values())} + {crossed}", TABLE).fit()
    assert_allclose(working["coefficients"]["estimate"].sort(), np.sort(peer.params), rtol=1e-6)
    assert term in working["coefficients"]["term"]
    assert working["joint_tests"]["p_value"][-1] == pytest.approx(
        peer.wald_test_terms(scalar=True).table.pvalue[crossed]
    )


def test_the_fit_and_checks_of_a_linear_model():
    working, peer = regress("linear"), peer_of("linear")
    expected = [ROWS, peer.rsquared, peer.rsquared_adj, math.sqrt(peer.scale), peer.llf, peer.aic, peer.bic]
    assert_allclose(working["fit"]["value"], expected, rtol=1e-6)
    reset = diagnostic.linear_reset(sm.OLS(TABLE.linear.to_numpy(), DESIGN).fit(), 3, use_f=True)
    expected = [peer.f_pvalue, reset.pvalue, diagnostic.het_breuschpagan(peer.resid, DESIGN)[1]]
    assert_allclose(working["checks"]["p_value"], expected, rtol=1e-6)
    assert "Use --robust" in text(working)
    factors = [outliers_influence.variance_inflation_factor(DESIGN, column) for column in range(1, 5)]
    assert_allclose(working["term_inflation"]["vif"], factors, rtol=1e-6)
    matrix = np.corrcoef(DESIGN[:, 1:].T)
    parts = np.linalg.det(matrix[1:3, 1:3]) * np.linalg.det(matrix[::3, ::3])
    assert value(working["variance_inflation"], "g", "gvif") == pytest.approx(parts / np.linalg.det(matrix))
    standard = sm.OLS(stats.zscore(TABLE.linear.to_numpy()), stats.zscore(DESIGN[:, 1:])).fit()
    assert_allclose(working["coefficients"]["standardised"][1:], standard.params, rtol=1e-6)


def test_the_fit_and_checks_of_a_logistic_model():
    working, peer = regress("logistic"), sm.Logit(TABLE.logistic, DESIGN).fit(disp=False)
    found = [value(working["fit"], key) for key in ("mcfadden", "auc", "log_likelihood", "aic", "bic")]
    auc = roc_auc_score(TABLE.logistic, peer.predict())
    assert_allclose(found, [peer.prsquared, auc, peer.llf, peer.aic, peer.bic], rtol=1e-6)
    bands = (
        pd.DataFrame({"seen": TABLE.logistic, "said": peer.predict()})
        .groupby(pd.qcut(peer.predict(), 10), observed=True)
        .sum()
    )
    statistic = ((bands.seen - bands.said) ** 2 / (bands.said * (1 - bands.said / 40))).sum()
    assert_allclose(working["checks"]["p_value"], [peer.llr_pvalue, stats.chi2.sf(statistic, 8)], rtol=1e-6)


def test_overdispersion_is_measured_and_a_warning():
    working, peer = regress("poisson"), peer_of("poisson")
    assert value(working["checks"], "dispersion", "statistic") == pytest.approx(peer.pearson_chi2)
    assert value(working["fit"], "aic") == pytest.approx(peer.aic)
    assert "Use --robust" not in text(working)
    assert "Use --robust" in text(regress("poisson", TABLE.assign(poisson=TABLE.poisson * 4)))


def test_brants_test_holds_its_level_and_finds_odds_that_are_not_proportional():
    random, p_values = np.random.default_rng(0), []
    for spread in [0] * 60 + [1]:
        x = random.normal(size=300)
        y = np.digitize(x + random.logistic(size=300) * np.exp(spread * x), [-1, 0, 1])
        p_values.append(value(hg.regress({"x": x, "y": y}, "y", family="ordinal")["checks"], "brant", "p_value"))
    assert stats.kstest(p_values[:-1], "uniform").pvalue > 0.05
    assert p_values[-1] < 0.001


def test_the_table_of_characteristics():
    table = TABLE.assign(
        rare=np.arange(ROWS) % 70 == 0, few=np.where(np.arange(ROWS) < 6, "c", TABLE.g.replace("c", "a"))
    )
    grid = regress("logistic", table, keep=["x", "g", "rare", "few"])["characteristics"]
    events, others = table[table.logistic == 1], table[table.logistic == 0]
    expected = [
        stats.ttest_ind(events.x, others.x, equal_var=False).pvalue,
        stats.chi2_contingency(pd.crosstab(table.g, table.logistic)).pvalue,
        stats.fisher_exact(pd.crosstab(table.rare, table.logistic)).pvalue,
    ]
    assert_allclose(grid["p_value"].drop_nulls()[:3], expected, rtol=1e-6)
    assert value(grid, "mean_sd", "class_2") == f"{events.x.mean():.2f} ({events.x.std():.2f})"
    assert value(grid[:7], "b", "class_1") == f"{(others.g == 'b').sum()} ({100 * (others.g == 'b').mean():.1f})"

    counts = pd.crosstab(table.few, table.logistic).to_numpy()
    totals, size = counts.sum(axis=1), counts[:, 0].sum()
    draws = [(a, size - a - c, c) for a in range(totals[0] + 1) for c in range(7) if 0 <= size - a - c <= totals[1]]
    chances = stats.multivariate_hypergeom.pmf(draws, totals, size)
    exact = chances[chances <= stats.multivariate_hypergeom.pmf(counts[:, 0], totals, size) * (1 + 1e-7)].sum()
    assert value(grid, "few", "p_value") == pytest.approx(exact, abs=4 * math.sqrt(exact / 20_000))

    welch = oneway.anova_oneway(TABLE.z, TABLE.ordinal).pvalue
    assert value(regress("ordinal")["characteristics"], "z", "p_value") == pytest.approx(welch)


def test_the_papers_table_prints_the_coefficients():
    working, peer = (
        regress("logistic", reference={"g": "b"}, labels={"g": "Group", "g=a": "First"}),
        peer_of("logistic"),
    )
    table = working["table"]
    assert table["characteristic"].to_list() == ["x", "Group", "First", "b", "c", "z"]
    assert table["n"].to_list() == [ROWS, None, *TABLE.g.value_counts().sort_index(), ROWS]
    low, high = np.exp(-peer.conf_int()[2, ::-1])
    assert table["adjusted"][2:4].to_list() == [f"{np.exp(-peer.params[2]):.2f} ({low:.2f}, {high:.2f})", "reference"]
    assert table["adjusted"][0] == "{:.3f} ({:.3f}, {:.3f})".format(*np.exp([peer.params[1], *peer.conf_int()[1]]))
    assert "<0.001" in text(working)


def with_separated_level(family, level="d"):
    rows = np.flatnonzero(TABLE[family] == 0)[:3]
    return TABLE.assign(g=np.where(TABLE.index.isin(rows), level, TABLE.g)), rows


@pytest.mark.parametrize("family", FAMILIES[1:])
@pytest.mark.parametrize("level", ["d", "A"])
def test_a_separated_level_loses_only_its_own_estimate(family, level):
    table, rows = with_separated_level(family, level)
    working = regress(family, table)
    found, without = working["coefficients"], regress(family, table.drop(rows))["coefficients"]
    lost = found.filter(pl.col("estimate").is_null())
    assert set(lost["term", "note", "p_value"].rows()) == {(f"g={level}", "is_separated", None)}
    assert_same_terms(found.drop_nulls("estimate"), without["estimate"], without["standard_error"])
    gain = value(working["fit"], "log_likelihood") - value(
        regress(family, table, keep=["x", "z"])["fit"], "log_likelihood"
    )
    assert value(working["joint_tests"], "g", "statistic") == pytest.approx(2 * gain)


def test_a_large_separated_level_is_not_reported_as_no_association():
    table = TABLE.assign(
        g=np.where((TABLE.logistic == 0) & (TABLE.index < 150), "d", np.where(TABLE.index % 2, "a", "b"))
    )
    assert 'is associated with "g" (p < 0.001)' in text(regress("logistic", table, keep="g"))
    assert "No association" not in text(regress("logistic", table, keep="g", errors="robust"))


def test_a_steep_fit_with_any_overlap_is_not_separation():
    x = np.arange(200.0) + 0.5
    y = (x > 101) ^ np.isin(x, [100.5, 101.5])
    peer = sm.Logit(y, sm.add_constant(x)).fit(disp=False, tol=1e-13)
    assert_same_terms(hg.regress({"x": x, "y": y}, "y")["coefficients"], peer.params, peer.bse)


def test_complete_separation_gets_firths_estimates():
    working = hg.regress({"x": [1.5, 2, 3, 4, 5, 6], "y": [0, 0, 0, 1, 1, 1]}, "y")
    assert working["coefficients"]["note"].to_list() == ["firth"] * 2
    assert "predict the outcome perfectly" in text(working)


def test_firth_adds_a_half_to_each_cell_of_a_two_by_two_table():
    table = {"x": [0, 0, 1], "y": [0, 1, 1], "n": [12, 5, 7]}
    found = hg.regress(table, "y", frequency="n", firth=True)["coefficients"]
    assert found["odds_ratio"][1] == pytest.approx((7.5 / 0.5) / (5.5 / 12.5), rel=1e-7)


def test_firth_is_logistf():
    """The figures are those of R's logistf 1.26.1, with its tolerances set to 1e-10."""
    found = regress("logistic", TABLE[:40], keep=["z", "g"], firth=True)["coefficients"]
    expected = [
        [-1.36897592, -3.55283673, 0.45642955, 0.14606498],
        [-0.01204710, -0.66671049, 0.64194478, 0.97037349],
        [1.53519098, -0.08738483, 3.43040065, 0.06418923],
        [1.27444529, -0.31380370, 3.13426416, 0.11837940],
    ]
    assert_allclose(found["estimate", "low", "high", "p_value"], expected, atol=1e-7)


def test_firths_intervals_and_tests_are_those_of_the_profile():
    table = with_separated_level("logistic")[0][:80]
    found = regress("logistic", table, keep=["z", "g"], firth=True)["coefficients"]
    design = np.column_stack([np.ones(80), table.z, *(table.g == level for level in "bcd")])

    def penalised(params):
        proba = special.expit(design @ params)
        information = design.T * proba * (1 - proba) @ design
        return stats.bernoulli.logpmf(table.logistic, proba).sum() + np.linalg.slogdet(information)[1] / 2

    def deviance(at):
        best = optimize.minimize(lambda others: -penalised(np.r_[others, at]), found["estimate"][:-1].to_numpy())
        return 2 * (penalised(found["estimate"].to_numpy()) + best.fun)

    estimate, low, high, p_value = found["estimate", "low", "high", "p_value"].row(-1)
    expected = [0, *[stats.chi2.ppf(0.95, 1)] * 2, stats.chi2.isf(p_value, 1)]
    assert_allclose([deviance(at) for at in (estimate, low, high, 0)], expected, atol=1e-6)


def test_rows_with_gaps_are_left_out_of_every_model_and_counted():
    table = TABLE.assign(x=TABLE.x.mask(TABLE.index < 50), g=TABLE.g.mask(TABLE.index % 100 == 0))
    working, complete = regress("logistic", table), regress("logistic", table.dropna())
    assert working["gaps"].rows() == [("x", 50), ("g", 4)]
    assert working["table"].equals(complete["table"])
    assert "53 of 400 rows were excluded" in text(working)


def test_a_redundant_column_is_named_and_costs_no_other_its_test():
    found = regress("linear", TABLE.assign(twice=2 * TABLE.x + 1), keep=[*COLUMNS, "twice"])["coefficients"]
    peer = peer_of("linear")
    assert_same_terms(found[:5], peer.params, peer.bse, ROWS - 5)
    assert found["note"][-1] == "is_redundant"


def test_no_noise_gives_no_p_value():
    assert regress("linear", TABLE.assign(linear=TABLE.x * 3))["coefficients"]["p_value"].is_null().all()
    table = TABLE.assign(cluster=TABLE.g)
    assert regress("linear", table, keep="g", group="cluster")["coefficients"]["p_value"].is_null().all()


@pytest.mark.parametrize(
    ("y", "title"),
    [
        (TABLE.linear, "Linear"),
        (TABLE.x.round(), "Linear"),
        (TABLE.poisson, "Poisson"),
        (TABLE.ordinal + 1, "Ordinal"),
        (TABLE.ordinal.map(dict(enumerate(["很不满意", "不满意", "一般", "满意"]))), "Ordinal"),
        (np.repeat(range(5), [140, 120, 80, 40, 20]), "Ordinal"),
        (TABLE.ordinal.map(dict(enumerate(["Ⅰ期", "Ⅱ期", "Ⅲ期", "Ⅳ期"]))), "Ordinal"),
        (TABLE.g, "Multinomial"),
        (TABLE.g == "a", "Logistic"),
    ],
)
def test_the_family_is_chosen_from_the_target(y, title):
    assert text(hg.regress(pd.DataFrame({"z": TABLE.z, "y": y}), "y")).startswith(title)


def test_the_event_is_yes_or_the_named_levels():
    def slope(y, **options):
        return hg.regress(pd.DataFrame({"x": TABLE.x, "y": y}), "y", **options)["coefficients"]["estimate"][1]

    expected = slope(TABLE.ordinal > 0)
    assert expected > 0
    assert slope(np.where(TABLE.ordinal > 0, "是", "否")) == pytest.approx(expected)
    assert slope(TABLE.ordinal, positive=[1, 2, 3]) == pytest.approx(expected)
    assert slope(TABLE.ordinal, positive=0) == pytest.approx(-expected)


@pytest.mark.parametrize(
    "levels",
    [
        ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"],
        ["非常不重要", "不太重要", "一般", "比较重要", "非常重要"],
        ["low", "medium", "high"],
        ["小学", "初中", "本科", "硕士及以上"],
        ["没有", "1-3位", "3位以上"],
    ],
)
def test_scales_have_an_order(levels):
    assert known_order(sorted(levels)) == levels


@pytest.mark.parametrize(
    "levels", [["red", "green"], ["同意", "不满意"], ["每周1-3次", "每天1-2次"], ["1-3", "4-6", "other"]]
)
def test_other_levels_have_none(levels):
    assert known_order(levels) is None


def test_each_class_heads_its_own_column():
    table = pl.DataFrame({"": TABLE.z.to_numpy(), "g": TABLE.g.tolist(), "flag": TABLE.g.to_numpy() == "a"})
    for working, label, level in [
        (hg.regress(table, "g", keep="", reference={"g": "b"}), "b", "b"),
        (hg.regress(table, "flag", keep=""), "Yes", "a"),
    ]:
        assert f"{label} (n\xa0=\xa0{(TABLE.g == level).sum()})" in text(working)


def test_only_an_ordered_category_makes_the_model_ordinal():
    for ordered, title in [(False, "Multinomial"), (True, "Ordinal")]:
        y = pd.Categorical(TABLE.g, ["c", "a", "b"], ordered=ordered)
        assert text(hg.regress(pd.DataFrame({"z": TABLE.z, "y": y}), "y")).startswith(title)
    found = hg.regress(pd.DataFrame({"z": TABLE.z, "y": y}), "y")["coefficients"]
    assert found["term"][:2].to_list() == ["c|a", "a|b"]


def test_a_blank_means_no_only_beside_a_tick():
    is_blank = TABLE.index % 3 == 0
    table = TABLE.assign(smoker=np.where(is_blank, None, "no"), tick=np.where(is_blank, None, "√"))
    working = regress("logistic", table, keep=["x", "smoker", "tick"])
    assert working["table"]["characteristic", "n"].rows() == [("x", ROWS), ("tick", 266)]
    assert '"smoker" is left out' in text(working)
    assert 'a blank as no, in "tick"' in text(working)
    with pytest.raises(hg.InputError, match="nothing to explain"):
        hg.regress(table, "smoker", keep="x")


@pytest.mark.parametrize(("family", "errors"), [("linear", "hc3"), ("linear", "robust"), ("poisson", "robust")])
def test_a_level_of_one_row_has_no_robust_test_and_one_of_two_makes_no_finding(family, errors):
    k = np.where(TABLE.index % 2, "u", "v").astype("U3")
    k[TABLE[family].nlargest(3).index] = ["one", "two", "two"]
    working = regress(family, TABLE.assign(k=k), keep=["x", "k"], errors=errors)
    assert working["coefficients"].filter(pl.col("p_value").is_null())["term"].to_list() == ["k=one"]
    assert 'is associated with "x" (p < 0.001). N' in text(working)


def test_the_default_reference_has_every_class_and_every_cell():
    y = TABLE.multinomial.mask((TABLE.g == "a") & (TABLE.multinomial == 3), 0)
    found = regress("multinomial", TABLE.assign(multinomial=y))["coefficients"]
    assert found.filter(pl.col("estimate").is_null())["class", "term"].rows() == [("3", "g=a")]
    table = TABLE.assign(h=np.where(TABLE.index % 2, "u", "v"))
    table["logistic"] *= (table.g != "a") | (table.h != "u")
    found = regress("logistic", table, keep=["g", "h"], interactions=["g*h"])["coefficients"]
    assert found.filter(pl.col("estimate").is_null())["term"].to_list() == ["g=a × h=u"]


def test_an_empty_cell_beside_the_reference_leaves_no_estimate_of_something_else():
    table = TABLE.assign(h=np.where((TABLE.index % 2 == 1) | (TABLE.g == "a"), "u", "v"))
    working = regress("linear", table, keep=["g", "h"], interactions=["g*h"], reference={"g": "a", "h": "u"})
    assert working["coefficients"].drop_nulls("estimate")["term"].to_list() == ["intercept", "g=b", "g=c"]
    cells, additive = (
        smf.ols(f"linear ~ {terms}", table.assign(gh=table.g + table.h)).fit() for terms in ("gh", "g + h")
    )
    assert working["joint_tests"]["p_value"][-1] == pytest.approx(cells.compare_f_test(additive)[1])


def test_a_group_without_events_gets_an_estimate_or_at_least_a_test():
    table = pd.DataFrame({"t": [0] * 150 + [1] * 150, "z": TABLE.z[:300], "y": [0] * 290 + [1] * 10})
    alone = hg.regress(table, "y", keep="t")["coefficients"]
    assert alone["odds_ratio"][1] == pytest.approx(10.5 / 140.5 * 150.5 / 0.5)
    working = hg.regress(table, "y")
    expected = stats.chi2_contingency(pd.crosstab(table.t, table.y), correction=False, lambda_="log-likelihood").pvalue
    assert working["table"]["crude", "crude_p_value"].row(0) == ("—", pytest.approx(expected))
    assert "--firth" in text(working)


@pytest.mark.parametrize(
    ("event", "other"), [("患病", "未患病"), ("有症状", "无症状"), ("Smoker", "Non-smoker"), ("dead", "alive")]
)
def test_the_commoner_class_is_the_event_if_the_words_say_so(event, other):
    assert f'The event is "{event}"' in text(
        hg.regress({"x": TABLE.x, "y": np.where(TABLE.ordinal, event, other)}, "y")
    )


def test_six_rows_pass_no_calibration_test():
    working = hg.regress({"x": [1, 2, 3, 4, 5, 6.5], "y": [0, 1, 0, 1, 0, 1]}, "y")
    assert "hosmer_lemeshow" not in working["checks"]["test"]


def test_per_scales_an_effect_and_not_the_sample():
    plain, tens = regress("logistic"), regress("logistic", per={"x": 10})
    assert tens["coefficients"]["odds_ratio"][1] == pytest.approx(plain["coefficients"]["odds_ratio"][1] ** 10)
    assert tens["characteristics"].equals(plain["characteristics"])
    assert "x, per 10" in text(tens)


def test_levels_with_one_label_are_merged():
    found = regress("logistic", labels={"a": "ab", "b": "ab"}, reference={"g": "b"})["coefficients"]
    peer = peer_of("logistic", DESIGN[:, [0, 1, 3, 4]])
    assert_same_terms(found, peer.params, peer.bse)
    assert text(hg.regress(TABLE, "g", keep="x", labels={"a": "ab", "b": "ab"})).startswith("Logistic")


def test_a_surveys_codes():
    sex, smokes = 1 + TABLE.index % 2, np.where(TABLE.index % 50, 1 + TABLE.logistic, 7 + 2 * (TABLE.index > 100))
    working = hg.regress(TABLE.assign(sex=sex, smokes=smokes), "smokes", keep=["sex", "poisson", "copies"])
    assert "sex=2" in working["coefficients"]["term"]
    assert text(working).count("--missing") == 1
    assert "codes 7, 9 stand apart" in text(working)


def test_whole_number_codes_are_pointed_out():
    assert "--categorical" in text(regress("linear", keep="copies"))
    assert "--categorical" not in text(regress("linear", keep="copies", categorical="copies"))


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("linear", {"reference": {"g": "e"}}, 'has "g=e"'),
        ("linear", {"reference": "g"}, "must be a dict"),
        ("linear", {"interactions": ["x"]}, "two different columns"),
        ("linear", {"interactions": [("x", "linear")]}, "column of --target"),
        ("linear", {"family": "probit"}, "no family"),
        ("linear", {"family": "poisson"}, "is for counts"),
        ("linear", {"firth": True}, "for the logistic family"),
        ("linear", {"weight": "g"}, "--weight needs numbers"),
        ("linear", {"frequency": "w"}, "whole numbers"),
        ("linear", {"weight": "w", "errors": "classical"}, "needs robust"),
        ("linear", {"labels": {"nothing": "A"}}, "neither a column nor a level"),
        ("linear", {"categorical": "x"}, "needs more than that many complete rows"),
        ("logistic", {"weight": "linear"}, "negative number"),
        ("logistic", {"firth": True, "group": "school"}, "independent rows"),
        ("ordinal", {"family": "logistic"}, "Name the event"),
        ("g", {"family": "ordinal"}, "--order"),
        ("g", {"order": {"g": ["a", "b"]}}, 'lacks "c"'),
    ],
)
def test_refusals(target, options, message):
    with pytest.raises(hg.InputError, match=message):
        hg.regress(TABLE, target, keep=COLUMNS, **options)


@pytest.mark.parametrize("seed", range(40))
def test_any_small_table_gives_a_working_or_one_message(seed):
    random = np.random.default_rng(seed)
    family, table = FAMILIES[seed % 5], TABLE.sample(random.integers(5, 30), random_state=seed)
    choices = [{}, {"group": "school"}, {"weight": "w"}, {"firth": family == "logistic"}]
    try:
        working = regress(family, table, interactions=[("g", "z")][: seed % 3], **choices[seed % 4])
    except hg.InputError as error:
        assert "converge" not in str(error)
    else:
        assert "nan" not in working.to_text("zh").replace("Snell", "")
        json.dumps(working.to_dict(), allow_nan=False)
