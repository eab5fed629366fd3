"""Each figure in docs/limits.md is the one that the code enforces."""

import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

PAGE = (Path(__file__).parents[1] / "docs" / "limits.md").read_text("utf-8")
STATED = dict(re.findall(r"^\| (.+) \| (\d.*) \|$", PAGE, re.MULTILINE))
UNITS = {"GiB": 2**30, "MiB": 2**20, "GB": 10**9}
# Words that only one row has, and the constant behind that row.
ENFORCED = {
    "columns in a file": "tables.reading.limits:MOST_COLUMNS",
    "characters in a cell": "tables.reading.limits:LONGEST_CELL",
    "workbook unpacks": "tables.reading.limits:MOST_UNPACKED_BYTES",
    "cells in a sheet": "tables.reading.limits:MOST_SHEET_CELLS",
    "mostly blank": "tables.reading.limits:MOST_CELLS_OF_A_SMALL_FILE",
    "Parquet": "tables.reading.limits:MOST_PARQUET_CELLS",
    "model file unpacks": "storage.archive:MOST_UNPACKED_BYTES",
    "manifest": "storage.archive:MOST_MANIFEST_BYTES",
    "levels of a category": "tables.schema:MOST_LEVELS",
    "sparse": "tables.frames:MOST_CELLS_FROM_SPARSE",
    "indicator": "estimators.design:MOST_ADDED_CELLS",
    "haogua fit": "workflows.task:MOST_CLASSES",
    "target": "tables.target:_LARGEST_TARGET",
    "boosting": "algorithms.trees.fixed_point:MOST_ROWS",
    "linear model": "estimators.coefficients:_LARGEST",
    "Newton": "algorithms.linear.logistic:MOST_FOR_NEWTON",
    "Bayesian regression$": "estimators.bayesian:MOST_TERMS",
    "sampled": "estimators.bayesian:MOST_TERMS_TO_SAMPLE",
    "naive Bayes": "estimators.naive_bayes:_MOST_COUNTS",
    "Mahalanobis": "estimators.distance:MOST_CORRELATED_COLUMNS",
    "SVC": "estimators.svm:MOST_CLASSES",
    "interior": "estimators.svm:_MOST_INTERIOR_COLUMNS",
    "network": "estimators.neural:MOST_PARAMETERS",
    "agglomerative": "estimators.agglomerative:_MOST_ROWS",
    "t-SNE": "estimators.tsne:_MOST_IN_THREE_DIMENSIONS",
    "square": "estimators.points:_MOST_SQUARE_BYTES",
    "FeatureBuilder": "estimators.features:MOST_PAIRS",
    "resampling": "estimators.resampling:MOST_NEW_CELLS",
}


@pytest.mark.parametrize("what", STATED)
def test_a_stated_limit_is_the_constant(what):
    [constant] = [name for words, name in ENFORCED.items() if re.search(words, what)]
    figure = float(STATED[what].replace(",", "").replace(" million", "e6"))
    assert figure * UNITS.get(what.split()[0], 1) == resolve_name(f"haogua.{constant}")


def test_no_limit_has_left_the_page():
    assert len(STATED) == len(ENFORCED)
