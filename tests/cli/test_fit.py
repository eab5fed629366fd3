import datetime as dt
import io
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import haogua as hg
from haogua.estimators.catalogue import MODELS

LOAN = "fit loan.csv --target 类别 --model boosting"


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("model", ["boosting", "forest"])
@pytest.mark.parametrize(
    ("target", "task", "metric", "least", "baseline"),
    [("species", "classify", "accuracy", 0.95, 152 / 344), ("body_mass_g", "regress", "r2", 0.8, 0)],
)
def test_boosting_and_forests_beat_the_baseline_on_the_penguins(haogua, model, target, task, metric, least, baseline):
    figures = haogua(f"fit penguins.csv --target {target} --model {model} --json").json
    assert (figures["task"], figures["model"], figures["headline"]["standing"]) == (task, model, "better")
    assert figures["rows"] == hg.read_table("penguins.csv")[target].count()
    assert figures["metrics"][metric] > least
    assert figures["baseline"][metric] == pytest.approx(baseline)
    assert list(figures["baseline"]) == list(figures["metrics"])
    assert sum(figures["importance"].values()) == pytest.approx(1)
    assert type(hg.load("penguins.haogua")).__name__ == MODELS[model][task]
    assert Path("penguins.html").is_file()


def test_results_go_to_standard_output_and_notes_to_standard_error(haogua):
    run = haogua(LOAN, "--lang", "zh")
    assert run.status == 0
    assert "实际为“否”的行" in run.out
    assert "行数太少" in run.out
    assert "提示：未使用“ID”列" in run.err
    assert "提示" not in run.out
    assert "模型有多好" in Path("loan.html").read_text("utf-8")


def test_the_options_reach_the_model_and_the_scores(haogua):
    options = "--set max_depth=2 --set learning_rate=0.2 --drop 年龄 --positive 是 --seed 5 --json -o 模型/a.haogua"
    figures = haogua(f"{LOAN} {options}").json
    model = hg.load("模型/a.haogua")
    assert (model.max_depth, model.learning_rate, model.random_state) == (2, 0.2, 5)
    assert list(model.feature_names_in_) == figures["columns"] == ["有工作", "有自己的房子", "信贷情况"]
    assert (figures["positive"], list(figures["left_out"])) == ("是", ["年龄", "ID"])
    assert Path(figures["report_file"]).parent == Path("模型")


def test_the_same_command_gives_the_same_files_and_the_older_pair_is_kept(haogua):
    haogua(LOAN)
    first = files()
    assert 'The older "loan.haogua" is now "loan.1.haogua"' in haogua(LOAN).err
    assert files() == first | {"loan.1.haogua": first["loan.haogua"], "loan.1.html": first["loan.html"]}


def test_only_the_name_given_with_o_is_replaced(haogua):
    for name in ("m.haogua", "m.html"):
        Path(name).write_text("mine")
    haogua(f"{LOAN} -o m.haogua")
    assert [name for name, content in files().items() if content == b"mine"] == ["m.1.html"]
    assert hg.load("m.haogua").target_name_ == "类别"


def test_a_table_can_come_from_standard_input(haogua, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("loan.csv").read_bytes())))
    assert haogua("fit - --target 类别 --model boosting --json").json["model_file"] == "model.haogua"


@pytest.mark.parametrize("name", ["gbk.csv", "loan.xlsx"])
def test_gbk_and_a_workbook_give_what_the_clean_file_does(haogua, name):
    Path("gbk.csv").write_bytes(Path("loan.csv").read_text("utf-8-sig").encode("gbk"))
    hg.read_table("loan.csv").write_excel("loan.xlsx")
    clean = haogua(f"{LOAN} --json -o m").json
    assert haogua(f"fit {name} --target 类别 --model boosting --json -o m").json["metrics"] == clean["metrics"]


def test_the_row_number_of_a_sorted_file_is_left_out(haogua):
    noise = np.random.default_rng(0).normal(size=120)
    pl.DataFrame({"n": range(1, 121), "x": noise, "y": ["a"] * 60 + ["b"] * 60}).write_csv("sorted.csv")
    figures = haogua("fit sorted.csv --target y --model boosting --json").json
    assert list(figures["left_out"]) == ["n"]
    assert figures["headline"]["standing"] in ("unproven", "no_better")


def test_duplicates_are_found_though_their_ids_differ(haogua):
    random = np.random.default_rng(0)
    rows = pl.DataFrame({"a": random.random(100), "b": random.random(100), "y": random.integers(2, size=100)})
    pl.concat([rows] * 3).with_row_index("id").write_csv("copies.csv")
    figures = haogua("fit copies.csv --target y --model forest --json").json
    assert figures["copies"] == 200
    assert figures["metrics"]["accuracy"] < 0.65


def test_a_drifting_series_is_scored_by_its_later_rows(haogua):
    days = pl.date_range(dt.date(2024, 1, 1), dt.date(2024, 7, 18), eager=True)
    pl.DataFrame({"day": days, "y": np.arange(200) + np.random.default_rng(0).normal(size=200)}).write_csv("drift.csv")
    assert "This result is for later days" in haogua("fit drift.csv --target y --model boosting").out
    figures = haogua("fit drift.csv --target y --model boosting --json").json
    assert figures["metrics"]["mae"] > 3 * figures["validation"]["shuffled"]["metrics"]["mae"]
    assert figures["later_rows"]["metrics"] == figures["metrics"]


def test_a_column_that_gives_the_target_away_is_pointed_out_unless_dropped(haogua):
    table = hg.read_table("penguins.csv")
    table.with_columns(code=table["species"].str.head(1)).write_csv("leak.csv")
    line = "fit leak.csv --target species --model boosting --set n_estimators=5 --json"
    assert any('"code"' in warning for warning in haogua(line).json["warnings"])
    assert not any('"code"' in warning for warning in haogua(f"{line} --drop code").json["warnings"])


def test_awkward_column_names_survive(haogua):
    names = ["^a.*$", "*", 'x<"1"&', "收入[元]"]
    values = np.random.default_rng(0).normal(size=(40, 4))
    pl.DataFrame(values, schema=names, orient="row").write_csv("names.csv")
    assert haogua("fit names.csv --model ridge --json --target 收入[元]").json["columns"] == names[:3]
    assert haogua("fit names.csv --model ridge --json --target * --drop ^a.*$").json["columns"] == names[2:]
    assert haogua("evaluate names.haogua names.csv --json").json["rows"] == 40


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit penguins.csv --target Specie", 'Did you mean "species"'),
        ("fit loan.csv --target 类型 --lang zh", "是不是想输入“类别”"),
        ("fit loan.csv --target zzz", '"ID", "年龄"'),
        (f"{LOAN} --drop 年纪", 'Did you mean "年龄"'),
        (f"{LOAN} --drop 类别", "is the target"),
        (f"{LOAN} --model forrest", 'Did you mean "forest"'),
        (f"{LOAN} --set max_dept=3", 'Did you mean "max_depth"'),
        (f"{LOAN} --set max_depth=deep", "max_depth"),
        (f"{LOAN} --set max_depth=open('made','w')", "max_depth"),
        (f"{LOAN} --positive 好", 'Choose from "否", "是"'),
        (f"{LOAN} --task regress", "holds text"),
        (f"{LOAN} -o loan.csv", "never overwritten"),
        (f"{LOAN} -o loan.html", "names the model file"),
        ("fit absent.csv --target y -o .", "is a folder"),
        ("fit absent.csv --target y", "absent.csv"),
        ("fit empty.csv --target y", "empty"),
        ("fit infinite.csv --target y", "in row 21"),
        ("fit same.csv --target y", "only one class"),
        ("fit same.csv --target x --task regress", 'Left out: "y"'),
    ],
)
def test_bad_input_gets_one_message_and_nothing_is_lost(haogua, line, message):
    Path("empty.csv").touch()
    Path("same.csv").write_text("x,y\n1,a\n5,a\n3,a\n")
    Path("infinite.csv").write_text("x,y\n" + "1.5,a\n2.5,b\n" * 10 + "inf,a\n")
    Path("loan.haogua").write_text("older")
    before = files()
    assert message in haogua(line).refusal
    assert files() == before


def test_ctrl_c_while_saving_leaves_the_older_pair_in_place(haogua, monkeypatch):
    def interrupted(model, path):
        raise KeyboardInterrupt

    haogua(LOAN)
    before = files()
    monkeypatch.setattr("haogua.workflows.fit.report.save", interrupted)
    run = haogua(f"{LOAN} --lang zh")
    assert (run.status, files()) == (130, before)
    assert run.err.endswith("已中止，没有留下写了一半的文件。\n")


def test_a_column_that_was_left_out_is_not_said_to_give_the_target_away(haogua):
    random, ticket = np.random.default_rng(0), np.arange(1, 201)
    known = pl.DataFrame({"ticket": ticket, "x": random.normal(size=200), "y": np.where(ticket > 100, "a", "b")})
    to_predict = known.with_columns(x=pl.Series(random.normal(size=200)), y=None)
    pl.concat([known, to_predict], how="vertical_relaxed").write_csv("both.csv")
    figures = haogua("fit both.csv --target y --model naive-bayes --json").json
    assert list(figures["left_out"]) == ["ticket"]
    assert not any("ticket" in warning for warning in figures["warnings"])
    assert "gives the target" not in haogua("describe both.csv --target y").out
