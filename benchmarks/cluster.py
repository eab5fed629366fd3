"""Boosting 2 million rows on two one-thread Dask workers, against XGBoost's and LightGBM's Dask modes."""

import argparse
from typing import Any
from unittest.mock import patch

import dask
import dask.array as da
import numpy as np
from distributed import Client, wait
from lightgbm import DaskLGBMClassifier
from sklearn.metrics import roc_auc_score
from xgboost.collective import Config
from xgboost.dask import DaskXGBClassifier

from benchmarks.classifying import AUC
from benchmarks.data import TEST_ROWS, Split, normal_table
from benchmarks.ensembles import boosters
from benchmarks.harness import Contender, Row, measure
from benchmarks.printing import details
from haogua.algorithms.boosting.distributed.worker import WorkerState
from haogua.distributed.cluster import local_cluster

_ROWS, _ROWS_A_PARTITION = 2_000_000, 250_000


def _contenders(data: Split, X: Any, y: Any) -> dict[str, Contender]:
    local = {name: model for name, (model, _) in boosters(data).items()}

    def contender(make: Any, to_local: Any) -> Contender:
        return Contender(
            lambda: make().fit(X, y),
            lambda model: roc_auc_score(data.y_test, to_local(model)(data.X_test)),
        )

    on_loopback = Config(tracker_host_ip="127.0.0.1")
    return {
        "haogua": contender(lambda: local["haogua"], lambda model: lambda rows: model.predict_proba(rows)[:, 1]),
        # Its quantised mode fails a check of its own on several workers.
        "LightGBM": contender(
            lambda: DaskLGBMClassifier(**local["LightGBM"].get_params()), lambda model: model.booster_.predict
        ),
        "XGBoost": contender(
            lambda: DaskXGBClassifier(**local["XGBoost"].get_params(), coll_cfg=on_loopback),
            lambda model: model.get_booster().inplace_predict,
        ),
    }


def _traffic(data: Split) -> str:
    """What one member sends is the same whatever the number of workers, so it is counted without any."""
    sizes, follow = [], WorkerState.follow

    def counted(*arguments: Any) -> Any:
        histograms = follow(*arguments)
        sizes.append(histograms.nbytes)
        return histograms

    model = boosters(data)["haogua"][0]
    with patch.object(WorkerState, "follow", counted), dask.config.set(scheduler="threads"):
        model.fit(da.from_array(data.X, (_ROWS_A_PARTITION, -1)), data.y)
    exchanges, megabytes = np.array([len(sizes), sum(sizes) / 1e6]) / model.n_estimators_
    return f"A tree takes {exchanges:.1f} exchanges of histograms, in which each worker sends {megabytes:.1f} MB."


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--alone", action="store_true", help="time haogua without its peers")
    options = parser.parse_args()
    values, classes = normal_table(_ROWS + TEST_ROWS)
    data = Split(values[:_ROWS], classes[:_ROWS].astype(np.int32), values[_ROWS:], classes[_ROWS:])
    with local_cluster(2) as cluster, Client(cluster) as client:
        X, y = client.persist([da.from_array(own, (_ROWS_A_PARTITION, *own.shape[1:])) for own in data[:2]])
        wait([X, y])
        client.rebalance()
        row = Row("boosting fit on Dask, dense 2,000,000", lambda: _contenders(data, X, y), 1, 1, **AUC)
        print(details(measure(row, 3, peers=not options.alone)), flush=True)
    print(_traffic(data))


if __name__ == "__main__":
    main()
