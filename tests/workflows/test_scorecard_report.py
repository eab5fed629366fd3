import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

import haogua as hg
from cases.loans import loans
from haogua.validation.folds import plan_folds
from haogua.validation.score_bands import periods_of

X, Y = loans(2400)
DAYS = np.datetime64("2024-01-01") + np.arange(2400) * 366 // 2400


def test_bands_ks_and_boosting_come_from_the_same_held_out_rows():
    weights, scores, boosted = np.where(Y, 1, 2.5), np.zeros(2400), np.zeros(2400)
    for train, test in plan_folds(X, pl.Series(Y), stratify=True).splits:
        scores[test] = hg.ScorecardClassifier().fit(X[train], Y[train], weights[train]).points(X[test])
        boosting = hg.GradientBoostingClassifier(random_state=0).fit(X[train], Y[train], weights[train])
        boosted[test] = boosting.predict_proba(X[test])[:, 1]
    report = hg.report(hg.ScorecardClassifier(), X, Y, sample_weight=weights)
    for band in report["score_bands"].rows(named=True):
        low, high = map(float, band["band"][1:-1].replace("∞", "inf").split(","))
        inside, approved = (scores >= low) & (scores < high), scores >= low
        assert band["bad_rate"] == pytest.approx(np.average(Y[inside], weights=weights[inside]))
        assert band["approval_rate"] == pytest.approx(np.average(approved, weights=weights))
        assert band["approved_bad_rate"] == pytest.approx(np.average(Y[approved], weights=weights[approved]))
    aucs = [roc_auc_score(Y, own, sample_weight=weights) for own in (-scores, boosted)]
    assert report["against_boosting"].row(0)[1:] == pytest.approx(aucs, abs=0.002)
    good, bad, thresholds = roc_curve(Y, -scores, sample_weight=weights)
    cutoff = 1 - thresholds[(bad - good).argmax()]
    assert f"KS is {(bad - good).max():.3f}: refusing scores under {cutoff:.0f} " in report.to_text(width=400)
    assert f"Gini is {2 * aucs[0] - 1:.3f}" in report.to_text(width=400)
    assert set(report["leading_columns"]["column"]) <= set(report["points"]["column"])
    assert "stability" not in report


@pytest.mark.parametrize("shift", [0, 0.6])
def test_a_shift_over_time_is_found_and_traced_to_its_column(shift):
    table = X.with_columns(day=DAYS, debt=X["debt"] + shift * (np.datetime64("2024-11-01") <= DAYS))
    report = hg.report(hg.ScorecardClassifier().fit(X.with_columns(day=DAYS), Y), table, Y, held_out=True)
    periods = report["stability"]
    assert periods["period"].to_list() == [f"2024-{month:02}" for month in range(1, 13)]
    assert periods["count"].sum() == 2400
    shifted = periods.filter(pl.col("standing").is_in(["moderate", "large"]))["period"].to_list()
    assert shifted == (["2024-11", "2024-12"] if shift else [])
    assert report["column_stability"].filter(standing="large")["column"].to_list() == (["debt"] if shift else [])
    assert ("发生了偏移" in report.to_text("zh", width=400)) == bool(shift)


def test_the_report_keeps_the_cards_bad_class():
    report = hg.report(hg.ScorecardClassifier(pos_label=0), X[:400], Y[:400])
    assert report["score_bands"]["bad"].sum() == (Y[:400] == 0).sum()


@pytest.mark.parametrize(
    ("times", "names"),
    [
        (DAYS[::5], ["2024Q1", "2024Q2", "2024Q3", "2024Q4"]),
        (DAYS[:200], ["2024-01-01 – 2024-01-16", "2024-01-17 – 2024-01-31"]),
        (np.arange(300) // 100, ["0", "1", "2"]),
    ],
)
def test_periods_suit_the_rows(times, names):
    assert periods_of(pl.Series(times)).names == names
