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
    "columns in a file": "tables.reading.limits:MAX_COLUMNS",
    "characters in a cell": "tables.reading.limits:MAX_CELL_LENGTH",
    "workbook unpacks": "tables.reading.limits:MAX_UNPACKED_BYTES",
    "cells in a sheet": "tables.reading.limits:MAX_SHEET_CELLS",
    "mostly blank": "tables.reading.limits:MAX_CELLS_OF_SMALL_FILE",
    "Parquet": "tables.reading.limits:MAX_PARQUET_CELLS",
    "model file unpacks": "storage.archive:MAX_UNPACKED_BYTES",
    "manifest": "storage.archive:MAX_MANIFEST_BYTES",
    "levels of a category": "tables.schema:MAX_LEVELS",
    "characters in an": "tables.reading.shaping.expressions:MAX_CHARACTERS",
    "levels of brackets": "tables.reading.shaping.tokens:MAX_DEPTH",
    "its terms": "tables.reading.shaping.expressions:MAX_SIZE",
    "text that it makes": "tables.reading.shaping.expressions:MAX_RESULT_BYTES",
    "added columns": "tables.reading.shaping.columns:MAX_ADDED",
    "read of a cell": "tables.free_text.tokens:MAX_CHARACTERS",
    "learned from": "estimators.base.text:MAX_LEARNED_BYTES",
    "words and phrases": "tables.free_text.vocabulary:MAX_PHRASES",
    "n-grams": "tables.free_text.vocabulary:MAX_NGRAMS",
    "own score": "tables.free_text.features:MAX_SCORES",
    "sparse": "tables.sparse:MAX_CELLS_FROM_SPARSE",
    "indicator": "estimators.base.design:MAX_ADDED_CELLS",
    "haogua fit": "workflows.common.task:MAX_CLASSES",
    "target": "tables.target:_LARGEST_TARGET",
    "boosting": "algorithms.tree.histogram.fixed_point:MAX_ROWS",
    "linear model": "estimators.linear.base:_LARGEST",
    "Newton": "algorithms.linear.logistic:MAX_NEWTON_PARAMS",
    "coefficients in `regress`": "workflows.regress.regress:MAX_PARAMS",
    "for `regress`": "workflows.regress.regress:MAX_CELLS",
    "outcome of `regress`": "workflows.regress.outcome:MAX_CLASSES",
    "firth": "workflows.regress.regress:MAX_FIRTH_WORK",
    "Bayesian regression$": "estimators.bayesian.regression:MAX_TERMS",
    "sampled": "estimators.bayesian.regression:MAX_TERMS_TO_SAMPLE",
    "naive Bayes": "estimators.naive_bayes.batches:_MAX_COUNTS",
    "Mahalanobis": "estimators.base.distance:MAX_CORRELATED_COLUMNS",
    "SVC": "estimators.svm.svc_svr:MAX_CLASSES",
    "interior": "estimators.svm.svc_svr:_MAX_INTERIOR_COLUMNS",
    "network": "estimators.neural.mlp:MAX_PARAMETERS",
    "agglomerative": "estimators.cluster.agglomerative:_MAX_ROWS",
    "t-SNE": "estimators.manifold.tsne:_MAX_ROWS_3D",
    "square": "estimators.base.points:_MAX_SQUARE_BYTES",
    "FeatureBuilder": "estimators.preprocessing.features:MAX_PAIRS",
    "bytes in a query": "exporting.sql.query:MAX_QUERY_BYTES",
    "steps in a query": "exporting.sql.query:MAX_STEPS",
    "ONNX": "exporting.onnx_graph.writer:MAX_ONNX_BYTES",
    "resampling": "estimators.ensemble.resampling:MAX_NEW_CELLS",
}


@pytest.mark.parametrize("what", STATED)
def test_a_stated_limit_is_the_constant(what):
    [constant] = [name for words, name in ENFORCED.items() if re.search(words, what)]
    figure = float(STATED[what].replace(",", "").replace(" million", "e6"))
    assert figure * UNITS.get(what.split()[0], 1) == resolve_name(f"haogua.{constant}")


def test_no_limit_has_left_the_page():
    assert len(STATED) == len(ENFORCED)
