"""The peers of benchmarks/scorecard.py, which runs this file in their own environment.

Each follows its library's tutorial, at the defaults. It reads one Parquet file, and prints JSON.
"""

import contextlib
import io
import json
import sys
import time
import warnings

import numpy as np
import optbinning
import pandas as pd
import scorecardpy
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score


def fit_optbinning(X, y, weights):
    categories = list(X.select_dtypes(object))
    process = optbinning.BinningProcess(list(X), categorical_variables=categories)
    card = optbinning.Scorecard(process, LogisticRegression(max_iter=1000))
    card.fit(X, y, sample_weight=None if np.ptp(weights) == 0 else weights, metric_missing="empirical")
    return lambda rows: card.predict_proba(rows)[:, 1]


def fit_scorecardpy(X, y, weights):
    """Its binning takes no weights, so only the regression has them."""
    table = scorecardpy.var_filter(X.assign(y=y), "y")
    bins = scorecardpy.woebin(table, "y", no_cores=1, check_cate_num=False)

    def woe(rows):
        return scorecardpy.woebin_ply(rows[list(bins)], bins, no_cores=1).sort_index(axis=1).astype(float).fillna(0)

    regression = LogisticRegression(max_iter=1000).fit(woe(X), y, sample_weight=weights)
    return lambda rows: regression.predict_proba(woe(rows))[:, 1]


def measure(fit, table):
    X, aucs, seconds = table.drop(columns=["_y", "_weight", "_fold"]), [], []
    for fold in np.unique(table._fold):
        train, test = (table._fold != fold).to_numpy(), (table._fold == fold).to_numpy()
        started = time.process_time()
        predict = fit(X[train].reset_index(drop=True), table._y[train].to_numpy(), table._weight[train].to_numpy())
        seconds.append(time.process_time() - started)
        scores = predict(X[test].reset_index(drop=True))
        aucs.append(roc_auc_score(table._y[test], scores, sample_weight=table._weight[test]))
    return float(np.mean(aucs)), float(np.median(seconds))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with contextlib.redirect_stdout(io.StringIO()):
        found = [measure(fit, pd.read_parquet(sys.argv[1])) for fit in (fit_optbinning, fit_scorecardpy)]
    print(json.dumps(found))
