from pathlib import Path

import numpy as np
import polars as pl
import pytest

import haogua as hg
from cases.remarks import WORDS, remarks


def write(lang="en", name="remarks.csv", seed=0):
    X, score = remarks(300, lang, seed)
    table = X.with_columns(X["remark"].clone().scatter([5, 6], None), mood=np.where(score > 0.3, "pleased", "cross"))
    table.with_columns(ticket=pl.format("T-{}", pl.int_range(300) * 7)).write_csv(name)


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_fit_names_the_words_and_predict_gives_each_rows_own(haogua, lang):
    write(lang), write(lang, "new.csv", seed=1)
    figures = haogua("fit remarks.csv --target mood --model forest --set n_estimators=20 --json").json
    assert (figures["columns"], list(figures["left_out"])) == (["remark", "amount"], ["ticket"])
    assert figures["metrics"]["accuracy"] > 0.9
    good, bad, _ = WORDS[lang]
    assert all(f">{word}<" in Path("remarks.html").read_text("utf-8") for word in good + bad)
    run = haogua("predict remarks.haogua new.csv --explain -o out.csv")
    predicted = pl.read_csv("out.csv").drop_nulls("remark")
    assert run.status == 0 and "unseen" not in run.err and predicted["warning"].is_null().all()
    own = predicted["remark"].str.extract(f"({'|'.join(good + bad)})")
    assert np.mean([word in reason for word, reason in zip(own, predicted["reason_1"], strict=True)]) > 0.9
    assert own[0] in haogua("explain remarks.haogua new.csv --row 1").out.partition("This row's words")[2]
    assert haogua("drift remarks.haogua new.csv --json").json["drifted"] == []


def test_text_that_is_noise_does_not_beat_the_baseline(haogua):
    table = remarks(200)[0].select("remark", y=np.random.default_rng(1).choice(["a", "b"], 200))
    pl.concat([table] * 2).write_csv("noise.csv")
    figures = haogua("fit noise.csv --target y --model forest --set n_estimators=20 --json").json
    assert figures["metrics"]["accuracy"] < 0.6 and figures["copies"] == 200


@pytest.mark.parametrize("steps", ["--impute model", "--select relief", "--scale zscore --resample smote"])
def test_text_passes_through_the_steps(haogua, steps):
    write()
    assert haogua(f"fit remarks.csv --target mood --model logistic --json {steps}").json["metrics"]["accuracy"] > 0.9


def test_a_category_can_be_forced(haogua):
    write()
    assert haogua("fit remarks.csv --target mood --model cart --set categorical=['remark']").status == 0
    assert hg.load("remarks.haogua").schema_.columns[0].kind == "category"


def test_the_other_commands_take_text(haogua):
    write()
    assert "free text" in haogua("describe remarks.csv --target mood").out
    assert "remark" in haogua("select remarks.csv --target mood --json").json["kept"]
    assert "remark" in haogua("embed remarks.csv --method pca --color mood --json").json["columns"]
    assert haogua("prepare remarks.csv --impute mode -o prepared.csv").status == 0
    assert pl.read_csv("prepared.csv")["remark"].equals(pl.read_csv("remarks.csv")["remark"])


def test_clusters_are_described_by_their_words(haogua):
    pl.concat([remarks(100, lang)[0] for lang in ("en", "zh")]).select("remark").write_csv("both.csv")
    traits = " ".join(own["traits"][0] for own in haogua("cluster both.csv --k 2 --json").json["clusters"])
    assert all(any(f'"{word}"' in traits for word in WORDS[lang][2]) for lang in WORDS)


def test_a_fit_on_many_files_says_that_it_leaves_text_out(haogua):
    write()
    for number, piece in enumerate(pl.read_csv("remarks.csv").iter_slices(150)):
        piece.write_parquet(f"part-{number}.parquet")
    figures = haogua("fit part-*.parquet --target mood --model logistic -o parts.haogua --json").json
    assert "free text" in figures["left_out"]["remark"]


def test_the_spellings_of_remarks_are_not_merged(haogua):
    table = remarks(100)[0]
    table = pl.concat([table, table.head(5).with_columns(pl.col("remark").str.replace(" ", "  "))])
    table.write_csv("remarks.csv")
    assert hg.read_table("remarks.csv")["remark"].equals(table["remark"])


def test_a_parquet_file_can_declare_free_text(haogua):
    X, score = remarks(200)
    words = X["remark"].str.replace_all(" ", "")
    X.with_columns(words.cast(pl.Categorical("free_text")), y=score).write_parquet("words.parquet")
    assert haogua("fit words.parquet --target y --model linear --json").json["columns"] == ["remark", "amount"]


def test_a_blank_text_gets_a_warning_if_training_had_none(haogua):
    X, score = remarks(300)
    X.with_columns(y=score).drop_nulls("remark").write_csv("full.csv")
    X.drop_nulls("remark").with_columns(pl.when(pl.int_range(pl.len()) != 3).then("remark")).write_csv("new.csv")
    haogua("fit full.csv --target y --model ridge")
    haogua("predict full.haogua new.csv -o out.csv")
    assert pl.read_csv("out.csv")["warning"].is_not_null().arg_true().to_list() == [3]
