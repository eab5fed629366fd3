"""How the contract test builds each estimator.

A class in `haogua.estimators.FAMILY` is built with its defaults, unless `cases/FAMILY.py` lists it in `CASES`.
"""

from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import polars as pl
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import get_tags

from haogua.estimators.catalogue import CATALOGUE, class_of_kind


@dataclass(frozen=True)
class Case:
    parameters: dict = field(default_factory=dict)
    """Those that the class requires, or that keep the tests quick."""
    inexact_weights: str = ""
    """Why a weight of 2 isn't exactly the row twice: the model samples rows, or stops at a tolerance."""
    absolute_weights: str = ""
    """Why small weights give another model than large ones: they are set against a penalty."""
    rows_for_threads: int = 4000
    """Enough for the fit to use a second thread."""
    sampling: dict = field(default_factory=dict)
    """Parameters that make the fit draw rows, for the test of threads."""
    not_applicable: dict = field(default_factory=dict)
    """The names of contract tests that have no meaning for this model, each with the reason."""


def case_of(kind):
    entry = CATALOGUE[kind]
    family = f"cases.{entry.module.partition('.')[0]}"
    return (import_module(family).CASES if find_spec(family) else {}).get(entry.class_name, Case())


def build(kind, **parameters):
    """An unfitted, seeded estimator. Of `parameters`, it takes those that it has."""
    model = clone(class_of_kind(kind)(**case_of(kind).parameters))
    wanted = {"random_state": 0, **parameters}
    return model.set_params(
        **{name: wanted[own] for name in model.get_params() if (own := name.rpartition("__")[2]) in wanted}
    )


def mixed_table(n_rows, seed=0):
    """Numbers, text, dates and missing cells, with a score that depends on some of them."""
    random = np.random.default_rng(seed)
    years, age, colour = random.uniform(0, 30, n_rows), random.normal(40, 9, n_rows), random.integers(3, size=n_rows)
    table = pl.DataFrame(
        {
            "工龄": years,
            "年龄": pl.Series(np.where(random.random(n_rows) < 0.1, np.nan, age), nan_to_null=True),
            "色泽": [None if random.random() < 0.05 else ("青绿", "乌黑", "浅白")[code] for code in colour],
            "入职": np.datetime64("2020-01-01") + random.integers(1000, size=n_rows),
        }
    )
    return table, years / 10 + colour + random.normal(0, 0.3, n_rows)


def target_for(model, score):
    if is_classifier(model) and not get_tags(model).classifier_tags.multi_class:
        return np.where(score > np.quantile(score, 0.6), "高", "低")
    if is_regressor(model) and get_tags(model).target_tags.positive_only:
        return np.abs(score) + 0.5
    return (
        score
        if is_regressor(model)
        else np.array(["低", "中", "高"])[np.digitize(score, np.quantile(score, [0.3, 0.7]))]
    )


def answers(model, X):
    """Everything that a model says about rows, as one frame."""
    from haogua.tables.frames import as_frame

    frames = []
    for method in "predict", "predict_proba", "transform":
        # Votes had no `transform` when their files were frozen.
        if hasattr(model, method) and not (method == "transform" and hasattr(model, "named_estimators")):
            answer = getattr(model, method)(X)
            frame = as_frame(answer.reshape(-1, 1) if len(answer.shape) == 1 else answer)
            frames.append(frame.rename(lambda name, method=method: f"{method} {name}"))
    return pl.DataFrame([column for frame in frames for column in frame])
