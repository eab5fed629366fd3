"""The Python on a report's page is taken from that page, and run."""

import html
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import haogua as hg
from haogua.tables.reading.record import ReadOptions
from haogua.tables.steps import steps_of
from haogua.workflows.common.pipeline import as_reported
from haogua.workflows.common.recipe import Recipe, Steps
from haogua.workflows.fit.report import fit_report
from haogua.workflows.fit.run import fit

PENGUINS = hg.datasets.load("penguins")
HOSTILE = ["^b.*$", "*", "'); raise SystemExit #", '"""\\', "</pre><script>x</script>", "收入\u202e[元] {a}  b"]


def run_page(report, **names):
    [code] = re.findall(r'<pre class="hg-code">(.*?)</pre>', report.to_html(), re.DOTALL)
    exec(html.unescape(re.sub("</?span>", "", code)), names)
    return names["model"]


def same_file(first, second, folder):
    for number, model in enumerate((first, second)):
        # The command adds these for `predict` and `drift`.
        for own in model, steps_of(model)[0]:
            vars(own).pop("reading_", None)
        last = steps_of(model)[-1]
        summary = replace(last.learned_.summary, held_out_predictions=None)
        last.learned_ = replace(last.learned_, summary=summary, held_out_errors=None)
        hg.save(model, folder / f"{number}.haogua")
    return (folder / "0.haogua").read_bytes() == (folder / "1.haogua").read_bytes()


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "recipe",
    [
        Recipe("sex", "forest", {"n_estimators": 5}, seed=3, drop=("island",)),
        Recipe("year", "cart", {"max_depth": 3, "class_weight": {2007: 2.0}}),
        Recipe("body_mass_g", "bayes", priors=("bill_depth_mm=normal(10,5)",), drop=tuple(PENGUINS.columns[:3])),
        Recipe("sex", "logistic", {"categorical": ["year"]}, steps=Steps("iqr", "median", "minmax", "relief", "over")),
        Recipe("year", "cart", {"max_depth": 2}, task="regress"),
        Recipe("bill_depth_mm", "naive-bayes", task="classify"),
        Recipe("sex", "auto", {"candidates": ["logistic", "cart"]}, group="island", metric="f1"),
    ],
    ids=lambda recipe: recipe.model,
)
def test_it_gives_the_same_model_file(recipe, tmp_path):
    PENGUINS.write_csv("penguins.csv")
    result = fit("penguins.csv", recipe)
    refitted = run_page(fit_report(result))
    # The command also withholds the tests that earlier steps spoil.
    assert same_file(as_reported(refitted) if hasattr(refitted, "steps") else refitted, result.model, tmp_path)


@pytest.mark.parametrize("target", [0, 2])
def test_names_of_files_and_columns_stay_text(target, tmp_path):
    random = np.random.default_rng(0)
    cells = random.integers(3, size=(60, len(HOSTILE))).astype(float)
    cells[5] = -1
    path = "it's \"{x}\" \\ 模型'); import os #.parquet"
    pl.DataFrame(dict(zip(HOSTILE, cells.T, strict=True))).write_parquet(path)
    recipe = Recipe(HOSTILE[target], "naive-bayes", {"categorical": ["*"]}, steps=Steps(impute="mode"))
    result = fit(path, replace(recipe, reading=ReadOptions(missing=("-1",))))
    assert result.labelled.X.height == 59
    assert same_file(run_page(fit_report(result)), result.model, tmp_path)


@pytest.mark.filterwarnings("ignore::haogua.HaoguaWarning")
def test_a_file_without_a_header_is_read_the_same_way(tmp_path):
    PENGUINS.write_csv("bare.txt", include_header=False, separator=";")
    options = ReadOptions(header=False, separator=";")
    result = fit("bare.txt", Recipe("column_1", "naive-bayes", reading=options))
    assert same_file(run_page(fit_report(result)), result.model, tmp_path)


def test_a_model_made_in_python_comes_back_with_its_members(tmp_path):
    X, y = PENGUINS.drop("species"), PENGUINS["species"]
    members = [
        ("line", hg.LogisticRegression(C=np.float64(2), scale=True)),
        ("near", hg.KNeighborsClassifier(p=np.inf)),
    ]
    model = make_pipeline(hg.Imputer(random_state=0), hg.VotingClassifier(members, weights=np.array([1, 2]))).fit(X, y)
    report = hg.report(model, X, y)
    np.testing.assert_array_equal(run_page(report, X=X, y=y).predict(X), model.predict(X))
    assert "no fixed random_state" in str(report)


def test_no_code_is_given_that_would_not_run():
    X = np.random.default_rng(0).normal(size=(30, 2))
    report = hg.report(make_pipeline(FunctionTransformer(lambda rows: rows), hg.Ridge()), X, X[:, 0])
    assert "(<lambda>) can't be written out" in str(report)
    assert "<pre" not in report.to_html()
