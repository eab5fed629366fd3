"""Free text as a feature of every estimator."""

import io
import json
import pickle
import zipfile

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import adjusted_rand_score, log_loss
from sklearn.pipeline import make_pipeline

import haogua as hg
from cases import answers, build, target_for
from cases.remarks import WORDS, rare_word, remarks
from haogua.estimators.base import text
from haogua.estimators.catalogue import CATALOGUE

LANGS = pytest.mark.parametrize("lang", ["en", "zh"])


def saved(model):
    hg.save(model, stream := io.BytesIO())
    return stream.getvalue()


def manifest_of(model):
    return json.loads(zipfile.ZipFile(io.BytesIO(saved(model))).read("manifest.json"))


def holds(model, words):
    """Those of the words that are anywhere in the model's file, or in its pickle."""
    archive = zipfile.ZipFile(io.BytesIO(saved(model)))
    spelled = json.dumps(manifest_of(model), ensure_ascii=False).replace(" ", "").encode()
    content = b"".join([spelled, pickle.dumps(model), *map(archive.read, archive.namelist())])
    return [word for word in words if any(own.encode() in content for own in (word, word.replace(" ", "")))]


@pytest.mark.parametrize("kind", CATALOGUE)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_every_kind_takes_text_and_keeps_none_of_it(kind):
    (X, score), (new, new_score) = remarks(120), remarks(60, seed=1)
    X = X.with_columns(X["remark"].clone().scatter([3, 4], None))
    X, new = (own.with_columns(pl.col("amount") / 4 + 1) for own in (X, new))  # which can then be counts
    model = build(kind, n_estimators=20, hidden_layer_sizes=(8,), learning_rate_init=0.05, candidates=["cart"])
    model.fit(X, score > 0 if is_classifier(model) else target_for(model, score + 3))
    assert model.schema_.columns[0].kind == "text"
    assert holds(model, [*X["remark"].drop_nulls(), *map(rare_word, range(120))]) == []
    assert_frame_equal(answers(hg.load(io.BytesIO(saved(model))), new), answers(model, new))
    workings = [model.explain(), *([model.explain_prediction(new[0])] if hasattr(model, "explain_prediction") else [])]
    assert all(working.to_text("zh") for working in workings)
    if is_classifier(model) or is_regressor(model):
        assert np.corrcoef(model.predict(new).astype(float), new_score)[0, 1] > 0.6
        assert [sum(key.startswith("words") for key in working) for working in workings] == [1, 1]


@LANGS
def test_the_words_that_matter_are_named_whole_and_with_their_direction(lang):
    (X, score), (good, bad, _) = remarks(600, lang), WORDS[lang]
    for model, y, sides in [
        (hg.LogisticRegression(), np.where(score > 0, "pleased", "cross"), ("pleased", "cross")),
        (hg.LinearRegression(), score, ("higher", "lower")),
    ]:
        words = model.fit(X, y).explain()["words"]
        assert [set(words.filter(towards=side)["word"][:3]) for side in sides] == [set(good), set(bad)]
    for row in remarks(10, lang, seed=1)[0].iter_slices(1):
        word, effect = model.explain_prediction(row)["words"].row(0)
        assert word in row["remark"][0] and word in (good if effect > 0 else bad)


def test_a_misspelling_counts_by_its_character_ngrams():
    X, score = remarks(400)
    texts = [own.replace("terrible", "terribly") if row % 2 else own for row, own in enumerate(X["remark"])]
    model = hg.LinearRegression().fit({"remark": texts}, score)
    misspelt, unknown = model.predict({"remark": ["the terribel soup", "the qqqqqqqq soup"]})
    assert misspelt < unknown - 0.3


@LANGS
def test_copies_of_a_remark_count_as_one_text(lang):
    X, score = remarks(200, lang)
    secret = "zebulon quartermaine owes money" if lang == "en" else "欧阳锋欠债未还"
    copies = [f"{secret.upper() if row % 2 else secret}{'!' * row} {row}" for row in range(40)]
    X = X.with_columns(X["remark"].clone().scatter(range(40), copies))
    model = make_pipeline(hg.Imputer("mode"), hg.Relief(), hg.LinearRegression()).fit(X, score)
    assert holds(model, [secret, "zebulon", "quarterm", "欧", "债", WORDS[lang][0][0]]) == WORDS[lang][0][:1]


@pytest.mark.parametrize("copies", [1, 3])
def test_text_that_is_noise_does_no_harm(copies):
    X, random = remarks(1500)[0], np.random.default_rng(1)
    y = X["amount"].to_numpy() + random.normal(size=1500) > 0
    rows = np.tile(np.arange(500), copies)
    # The copies differ in the other column, so that only the text shows them.
    training = X[rows].with_columns(pl.col("amount") + random.normal(0, 0.3, len(rows)))
    model = hg.LogisticRegression().fit(training, y[rows])
    assert [feature.name for feature in model.schema_.features] == ["remark.length", "amount"]
    without = hg.LogisticRegression().fit(training.drop("remark"), y[rows])
    assert log_loss(y[500:], model.predict_proba(X[500:])) < 1.02 * log_loss(y[500:], without.predict_proba(X[500:]))


def test_training_rows_get_scores_as_noisy_as_new_rows_do():
    (X, score), (new, new_score) = remarks(500), remarks(3000, seed=1)
    random = np.random.default_rng(0)
    model = hg.LinearRegression().fit(X, score + random.normal(0, 2, 500))
    errors = model.predict(new) - new_score - random.normal(0, 2, 3000)
    assert np.diff(model.predict_interval(new, level=0.95)).mean() / 3.92 == pytest.approx(errors.std(), rel=0.07)


def test_a_warm_start_on_the_same_rows_equals_one_fit():
    X, score = remarks(200)
    model = hg.RandomForestRegressor(5, warm_start=True, random_state=0).fit(X, score)
    whole = hg.RandomForestRegressor(10, random_state=0).fit(X, score)
    np.testing.assert_allclose(model.set_params(n_estimators=10).fit(X, score).predict(X), whole.predict(X))


def test_rows_of_no_weight_leave_no_words():
    (X, score), (other, _) = remarks(200), remarks(50, "zh")
    model = hg.Ridge().fit(pl.concat([X, other]), np.r_[score, np.ones(50)], np.arange(250) < 200)
    np.testing.assert_allclose(model.predict(X), hg.Ridge().fit(X, score).predict(X))


def test_much_text_is_learned_from_a_sample(monkeypatch):
    monkeypatch.setattr(text, "MAX_LEARNED_BYTES", 12_000)
    model = hg.LinearRegression().fit(*remarks(1000))
    assert model.schema_.columns[0].text_features.vocabulary.n_texts < 250
    assert model.score(*remarks(200, seed=1)) > 0.8


def test_the_model_is_the_same_at_any_thread_count_and_in_any_frame():
    X, score = remarks(3000, "zh")
    files = [
        saved(hg.GradientBoostingRegressor(n_estimators=5, n_jobs=n, random_state=0).fit(table, score))
        for n, table in [(1, X), (3, X.to_pandas())]
    ]
    assert files[0] == files[1]


def test_a_file_holds_the_terms_once_for_all_members():
    model = hg.BaggingRegressor(hg.Ridge(), n_estimators=5, random_state=0).fit(*remarks(100))
    assert json.dumps(manifest_of(model)).count('"phrases"') == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"same_as": 0', '"same_as": 1'),
        ('"rice", ', ""),
        ('"kind": "text"', '"kind": "number"'),
        ('"n_texts": 100', '"n_texts": 1'),
    ],
)
def test_damaged_terms_are_refused(old, new):
    model = hg.BaggingRegressor(hg.Ridge(), n_estimators=2, random_state=0).fit(*remarks(100))
    archive, damaged = zipfile.ZipFile(io.BytesIO(saved(model))), io.BytesIO()
    with zipfile.ZipFile(damaged, "w") as copy:
        for name in archive.namelist():
            is_manifest = name == "manifest.json"
            copy.writestr(name, json.dumps(manifest_of(model)).replace(old, new) if is_manifest else archive.read(name))
    with pytest.raises(hg.ModelFileError):
        hg.load(damaged)


def test_each_of_several_targets_has_its_own_score():
    X, score = remarks(300)
    y = np.column_stack([score, X["remark"].str.contains("rice")])
    model = hg.load(io.BytesIO(saved(hg.LinearRegression().fit(X, y))))
    for own, truth in zip(model.predict(X).T, y.T, strict=True):
        np.testing.assert_allclose(own, hg.LinearRegression().fit(X, truth).predict(X))


def test_a_pipeline_that_is_a_member_gets_the_text_itself():
    model = hg.VotingRegressor([("own", make_pipeline(hg.Imputer(), hg.Ridge())), ("tree", hg.Ridge())])
    assert model.fit(*remarks(300)).score(*remarks(100, seed=1)) > 0.8


def test_naive_bayes_learns_in_batches_by_the_words_of_the_first():
    (X, score), (new, new_score) = remarks(300), remarks(100, seed=1)
    model = hg.NaiveBayes().partial_fit(X[:200], score[:200] > 0).partial_fit(X[200:], score[200:] > 0)
    assert model.score(new, new_score > 0) > 0.9


def test_clusters_follow_the_language():
    X = pl.concat([remarks(100, lang)[0] for lang in ("en", "zh")]).select("remark")
    assert adjusted_rand_score(np.arange(200) < 100, hg.KMeans(2, random_state=0).fit_predict(X)) == 1


@pytest.mark.parametrize(
    "cell", [None, "", "   ", "全新的文字", 42, "\ud800", "x" * 50_000], ids=lambda cell: ascii(cell)[:9]
)
@pytest.mark.filterwarnings("error::haogua.HaoguaWarning")
def test_any_new_cell_is_predicted_and_explained_without_a_warning(cell):
    model, row = hg.LinearRegression().fit(*remarks(100)), {"remark": cell, "amount": 0.0}
    assert np.isfinite(model.predict(row)).all() and model.explain_prediction(row).to_dict()


def test_new_text_is_no_drift_and_longer_text_is():
    (X, score), (new, _) = remarks(1000), remarks(1000, seed=1)
    model = hg.LinearRegression().fit(X, score)
    assert hg.drift(model, new).standing == "stable"
    assert hg.drift(model, new.with_columns(pl.col("remark") + " " + pl.col("remark"))).drifted == ["remark"]


def test_an_imputer_fills_text_only_with_what_it_is_given():
    X = remarks(100)[0]
    X = X.with_columns(X["remark"].clone().scatter(0, None))
    assert [hg.Imputer(how).fit_transform(X)["remark"][0] for how in ("mode", "model", "constant")] == [None] * 3
    assert hg.Imputer(fill_value={"remark": "none"}).fit_transform(X)["remark"][0] == "none"


def test_text_takes_no_monotonic_constraint():
    with pytest.raises(hg.InputError, match="free text"):
        hg.GradientBoostingRegressor(monotonic_cst={"remark": 1}).fit(*remarks(100))


@pytest.mark.parametrize("n_remarks", [4, 100])
def test_stock_answers_are_told_apart_and_not_stored(n_remarks):
    texts = [*remarks(n_remarks, "zh")[0]["remark"], *["优秀", "糟糕", "fine", "poor"] * 50]
    y = np.r_[np.zeros(n_remarks), np.tile([1, -1, 2, -2], 50)]
    model = hg.LinearRegression().fit({"remark": texts}, y + np.random.default_rng(0).normal(0, 0.3, len(y)))
    assert model.predict({"remark": ["优秀", "糟糕", "Fine", "poor"]}) == pytest.approx([1, -1, 2, -2], abs=0.2)
    assert holds(model, ["优", "糕", "fine", "poor"]) == []
    assert model.explain().to_dict() and model.explain_prediction({"remark": "poor"})["words"]["word"][0] == "poor"


@pytest.mark.parametrize("held_out", [False, True])
def test_a_report_from_python_names_the_words(held_out):
    X, score = remarks(200)
    working = hg.report(hg.Ridge().fit(X, score), X.to_pandas(), score, held_out=held_out)
    assert working["reliance"]["column"][0] == "remark" and "words_2" not in working
    assert set(WORDS["en"][0]) <= set(working["words"]["word"])


@pytest.mark.filterwarnings("error::haogua.HaoguaWarning")
def test_the_functions_on_tables_take_text():
    X, score = remarks(200)
    X = X.with_columns(other=np.arange(200) % 7)
    model = hg.RandomForestClassifier(10, random_state=0).fit(X, score > 0)
    assert "regions" in hg.plot_decision_regions(model, X, score > 0, resolution=5)
    assert hg.evaluate_clusters(X, score > 0).to_dict()
    reworded = X[0].with_columns(X[1]["remark"])
    assert hg.distance(X[0], X[0], among=X) == 0 < hg.distance(X[0], reworded, among=X)
    pytest.importorskip("shap")
    assert model.shap_values(X[:2]).display_data[1, 0] == X["remark"][1]


def test_the_words_of_one_period_do_not_pass_for_words_that_predict_the_next():
    random, periods = np.random.default_rng(0), np.repeat(np.arange(20), 40)
    words = ["".join(random.choice(list("abcdefghijklmnop"), 7)) for _ in range(220)]
    X = {"note": [" ".join([words[period], *random.choice(words[20:], 8)]) for period in periods]}
    y = random.normal(size=20)[periods] + random.normal(0, 0.3, 800)
    model = hg.AutoRegressor(candidates=["ridge"])
    assert model.fit(X, y, groups=range(800)).score(X, y) > 0.7
    assert model.fit(X, y, groups=range(800), times=periods).winner_ == "baseline"
