"""Accuracy and CPU time on tables with free text, beside skrub's TableVectorizer with scikit-learn's boosting.

    python -m benchmarks.text reviews.csv:label prices.parquet:price

Each argument is a table's path and its target. A target of text, or of up to ten values, is classified.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import accuracy_score, log_loss, r2_score, root_mean_squared_error
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline

import haogua as hg
from haogua.tables.free_text.detection import holds_free_text

_MAX_CLASSES = 10


def contenders(classify: bool) -> dict[str, Callable[[], Any]]:
    def peer(**options: Any) -> Any:
        from skrub import StringEncoder, TableVectorizer, ToCategorical

        boosting = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
        encoder = TableVectorizer(low_cardinality=ToCategorical(), high_cardinality=StringEncoder(random_state=0))
        return make_pipeline(encoder, boosting(random_state=0, **options))

    boosting = hg.GradientBoostingClassifier if classify else hg.GradientBoostingRegressor
    return {
        "skrub": peer,
        "skrub-stopping": lambda: peer(early_stopping=True, learning_rate=0.05, max_iter=1000),
        "boosting": lambda: boosting(random_state=0),
        "auto": hg.AutoClassifier if classify else hg.AutoRegressor,
    }


def compare(path: str, target: str, names: list[str] | None, n_folds: int) -> None:
    table = hg.read_table(path).drop_nulls(target)
    X, y = table.drop(target), table[target].to_numpy()
    classify = not table[target].dtype.is_numeric() or len(np.unique(y)) <= _MAX_CLASSES
    texts = [column.name for column in X if holds_free_text(column)]
    print(f"{path}: {table.height:,} rows, free text in {texts}")
    # Copies of a text stay in one fold, so that no model gains by memorising them.
    groups = X.select(pl.concat_str(texts, ignore_nulls=True).rank("dense")).to_series().to_numpy()
    splits = list(GroupKFold(n_folds, shuffle=True, random_state=0).split(X, y, groups))
    frame = X.to_pandas()
    for name, build in contenders(classify).items():
        if names and name not in names:
            continue
        scores, started = [], time.process_time()
        for training, held_out in splits:
            model, rows, truth = build().fit(frame.iloc[training], y[training]), frame.iloc[held_out], y[held_out]
            if classify:
                proba = model.predict_proba(rows)
                scores.append((log_loss(truth, proba), accuracy_score(truth, model.classes_[proba.argmax(axis=1)])))
            else:
                predicted = model.predict(rows)
                scores.append((root_mean_squared_error(truth, predicted), r2_score(truth, predicted)))
        (loss, score), seconds = np.mean(scores, axis=0), (time.process_time() - started) / n_folds
        measures = ("log loss", "accuracy") if classify else ("RMSE", "R²")
        print(f"  {name:15} {measures[0]} {loss:.4f}  {measures[1]} {score:.4f}  {seconds:.1f} s a fold", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="+", metavar="PATH:TARGET")
    parser.add_argument("--only", nargs="+", choices=list(contenders(classify=True)))
    parser.add_argument("--folds", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", hg.HaoguaWarning)  # of the levels that a fold lacks
    for table in arguments.tables:
        path, _, target = table.rpartition(":")
        compare(path, target, arguments.only, arguments.folds)


if __name__ == "__main__":
    main()
