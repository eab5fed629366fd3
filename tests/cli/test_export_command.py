from pathlib import Path

import numpy as np
import polars as pl
import pytest

import haogua as hg
from cases.exports import need_runtime
from haogua.exporting import operations


@pytest.fixture
def loans(haogua):
    random = np.random.default_rng(0)
    income, debt = random.integers(10, 90, 200) / 10, random.integers(0, 5, 200)
    pl.DataFrame(
        {
            "收入": [f"{own}万" for own in income],
            "负债": np.where(random.random(200) < 0.1, 999, debt),
            "房": random.choice(["自有", "租", "无"], 200),
            "坏": np.where(debt / income + random.normal(0, 0.2, 200) > 0.6, "是", "否"),
        }
    ).write_csv("loans.csv")
    line = "fit loans.csv --target 坏 --model logistic --missing 负债=999 --missing 房=无 --impute median"
    assert haogua(line, "--add", "比=负债 * 10000 / 收入", "--cost", "missed=5,false_alarm=1").status == 0


@pytest.mark.parametrize(
    ("options", "engine"),
    [
        ("-o a.sql", "SQLite"),
        ("-o a.sql --dialect duckdb", "DuckDB"),
        ("-o a.onnx", "ONNX Runtime"),
        ("-o a.py", "Python"),
    ],
)
def test_check_runs_the_export(haogua, loans, options, engine):
    need_runtime(engine)
    run = haogua(f"export loans.haogua {options} --check loans.csv")
    assert f"Run by {engine} on 200 rows as haogua read them, the export agrees" in run.out
    for note in 'written like "#.#万"', "numbers with 万 were multiplied out", "wherever its probability is at least":
        assert note in run.err
        assert note.encode() in Path(options.split()[1]).read_bytes()


def test_an_export_takes_missing_codes_and_adds_columns_itself(haogua, loans):
    assert haogua("export loans.haogua -o a.py --json").json["inputs"] == {
        "收入": "number",
        "负债": "number",
        "房": "text",
    }
    exec(Path("a.py").read_text("utf-8"), module := {})
    for row in {"收入": 30000, "负债": 999, "房": "无"}, {"收入": 0, "负债": 2, "房": "新"}:
        with hg.errors.quietly():
            wanted = hg.load("loans.haogua").predict_proba(pl.DataFrame([row]))[0, 1]
        assert module["predict"](row)["probability_是"] == pytest.approx(wanted, abs=1e-12)


def test_an_export_that_differs_is_not_written(haogua, loans, monkeypatch):
    monkeypatch.setattr(operations, "MIN_EXPONENT", -1.0)
    assert "differs from the model" in haogua("export loans.haogua -o a.py --check loans.csv").refusal
    assert not Path("a.py").exists()


def test_a_check_needs_the_ids(haogua, loans):
    assert '"nope"' in haogua("export loans.haogua -o a.sql --id nope --check loans.csv").refusal
    assert haogua("export loans.haogua -o a.sql --id 坏 --id 房 --check loans.csv").status == 0


@pytest.mark.parametrize("suffix", ["sql", "onnx", "py"])
def test_cells_that_the_reader_changed_are_listed(haogua, suffix):
    need_runtime(suffix)
    rows = [
        (f"{own * 997:,}", f"2024/2/{own % 28 + 1}", ["a", "b", "?"][own % 3], own % 3 * 9 + own / 9)
        for own in range(60)
    ]
    pl.DataFrame(rows, ["^a.*$", "day", "c", "y"], orient="row").write_csv("t.csv")
    assert haogua("fit t.csv --target y --model ridge --impute constant --time none --group none").status == 0
    run = haogua(f"export t.haogua -o a.{suffix} --check t.csv")
    assert run.status == 0 and 'written like "#,#"' in run.err and 'written like "#/#/#"' in run.err
    if suffix == "py":
        exec(Path("a.py").read_text("utf-8"), module := {})
        first, *others = (module["predict"]({"^a.*$": 1, "day": None, "c": own}) for own in (None, "?", " ", "new"))
        assert [own == first for own in others] == [True, True, False]


def test_a_check_says_when_it_was_of_another_dialect(haogua, loans):
    assert "并未运行" in haogua("export loans.haogua -o a.sql --dialect mysql --check loans.csv --lang zh").out
    assert Path("a.sql").read_text("utf-8").startswith("-- 由 haogua")


def test_for_sql_tries_only_what_exports_and_gives_the_cost(haogua):
    angles, far = np.linspace(0, 40, 150), np.arange(150) % 2
    pl.DataFrame({"x": np.cos(angles) * (1 + far / 3), "y": np.sin(angles) * (1 + far / 3), "ring": far}).write_csv(
        "rings.csv"
    )
    figures = haogua("fit rings.csv --target ring --for sql --json").json
    tried = str(figures["comparison"])
    assert "boosting" in tried and "knn" not in tried and "svm" not in tried
    assert any(note.startswith("--for sql cost") for note in figures["notes"])
    assert haogua("export rings.haogua -o rings.sql --check rings.csv").status == 0


def test_for_refuses_a_named_model_that_cannot_export(haogua):
    assert "knn" in haogua("fit penguins.csv --target species --model knn --for sql").refusal
    assert not Path("penguins.haogua").exists()
