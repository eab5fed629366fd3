"""`predict` checks its table against the summary that the model keeps of its training table."""

import io
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import haogua as hg
from haogua.tables import text_pieces

FORMAT_1 = Path(__file__).parents[1] / "saved_models" / "format_1"


def people(count, seed=0):
    """Incomes and savings are in 万元."""
    random = np.random.default_rng(seed)
    income, savings = random.uniform(2, 40, (2, count)).round(1)
    return pl.DataFrame(
        {
            "年收入": income,
            "存款": savings,
            "年龄": random.integers(20, 65, count),
            "城市": random.choice(["北京", "上海", "广州"], count),
            "y": np.where(income + savings + random.normal(0, 8, count) < 30, "是", "否"),
        }
    )


@pytest.fixture
def fit(haogua):
    def run(table, options="--model logistic"):
        table.write_csv("known.csv")
        done = haogua(f"fit known.csv --target y -o m.haogua {options}")
        assert done.status == 0, done.err

    return run


@pytest.fixture
def ask(haogua):
    def run(table, options="", command="predict"):
        table.write_csv("next.csv")
        return haogua(f"{command} m.haogua next.csv {options}")

    return run


@pytest.fixture
def model(haogua):
    known = people(400)
    hg.save(hg.LogisticRegression().fit(known.drop("y"), known["y"]), "m.haogua")


def warnings_in(run):
    assert run.status == 0, run.err
    return pl.read_csv(io.StringIO(run.out), infer_schema=False)["warning"].to_list()


def changed(count, **columns):
    return people(count, seed=1).with_columns(pl.Series(name, cells, strict=False) for name, cells in columns.items())


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        ([40000, 150000, 90000], "40,000 to 150,000 here"),
        (["4.0万", "15万", "9万"], "40,000 to 150,000 here"),
        ([0.004, 0.015, 0.009], "0.004 to 0.015 here"),
        ([None, None, None], "wholly empty"),
    ],
)
def test_a_column_in_another_unit_or_empty_is_refused_with_both_ranges(fit, ask, cells, said):
    fit(known := people(400))
    refusal = ask(changed(3, 年收入=cells), "-o out.csv").refusal
    assert all(part in refusal for part in ("年收入", said, f"to {known['年收入'].max():g}", "--force"))
    assert "存款" not in refusal
    assert not Path("out.csv").exists()
    assert all("年收入" in text for text in warnings_in(ask(changed(3, 年收入=cells), "--force")))


@pytest.mark.parametrize(
    "options",
    [
        "--model logistic --positive 否",
        "--model boosting",
        "--model knn",
        "--model logistic --impute mean --scale robust",
    ],
)
def test_every_column_in_another_unit_is_named(fit, ask, options):
    fit(people(200), options)
    refusal = ask(people(5, seed=1).with_columns(pl.col("年收入", "存款") * 10_000)).refusal
    assert "年收入" in refusal and "存款" in refusal


def test_evaluate_refuses_too(model, ask):
    table = people(30, seed=1).with_columns(pl.col("存款") * 10_000)
    assert "存款" in ask(table, command="evaluate").refusal
    assert "存款" in (forced := ask(table, "--force", "evaluate")).err and forced.status == 0


@pytest.mark.parametrize(("cell", "is_refused"), [("8", True), ("8万公里", False), ("80000", False), ("0", False)])
def test_one_bare_number_in_a_column_that_had_a_multiplier(fit, ask, cell, is_refused):
    miles = np.random.default_rng(0).uniform(0.5, 20, 100).round(1)
    fit(
        pl.DataFrame({"里程": [f"{own}万公里" for own in miles], "y": 30 - miles + np.sin(miles * 9)}), "--model linear"
    )
    run = ask(pl.DataFrame({"车": ["甲"], "里程": [cell]}))
    assert "里程" in run.refusal if is_refused else warnings_in(run) == [None]


def test_a_bare_number_among_others_that_have_the_multiplier_is_marked(fit, ask):
    miles = np.random.default_rng(0).uniform(0.5, 20, 100).round(1)
    fit(
        pl.DataFrame({"里程": [f"{own}万公里" for own in miles], "y": 30 - miles + np.sin(miles * 9)}), "--model linear"
    )
    run = ask(pl.DataFrame({"车": list("甲乙丙丁"), "里程": ["3万公里", "8", "12.5万公里", "6万公里"]}))
    assert [text is not None for text in warnings_in(run)] == [False, True, False, False]


def test_a_column_that_a_selector_dropped_may_be_empty(fit, ask):
    fit(people(400), "--model logistic --select relief")
    assert "年龄" not in hg.load("m.haogua")[0].get_feature_names_out()
    assert warnings_in(ask(changed(5, 年龄=[None] * 5))) == [None] * 5


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_a_wild_cell_or_an_unseen_level_is_marked_on_its_row(model, ask, lang):
    table = changed(
        5, 年收入=[4, -999, 15, 42, 9], 城市=["北京", "上海", "深圳", None, "广州"], 年龄=[30, 41, 35, 66, 999]
    )
    first, wild, unseen, beyond, old = warnings_in(ask(table, f"--lang {lang}"))
    assert first is None and beyond is None
    assert "年收入" in wild and "-999" in wild and ("training" in wild) == (lang == "en")
    assert "深圳" in unseen and "年龄" in old


def test_a_warning_stays_on_its_row_below_non_data_rows(model, haogua):
    Path("next.csv").write_text("年收入,存款,年龄,城市\n4,5,30,北京\n,,,\n-999,5,30,北京\n4,5,30,北京\n", "utf-8")
    assert [text is not None for text in warnings_in(haogua("predict m.haogua next.csv"))] == [
        False,
        False,
        True,
        False,
    ]


def test_later_rows_of_dates_periods_and_counters_are_ordinary(fit, ask):
    days = pl.date_range(pl.date(2020, 1, 1), pl.date(2023, 12, 31), eager=True)
    step = np.arange(len(days))
    table = pl.DataFrame({"day": days, "users": (20 * 1.004**step).round(), "total": (step + 1.0) ** 2 / 10})
    table = table.with_columns(
        period=days.dt.strftime("%Y%m").cast(int), year=days.dt.year(), y=np.random.default_rng(0).normal(step / 100)
    )
    fit(table[:1000], "--model ridge")
    assert set(warnings_in(ask(table[1000:]))) == set(warnings_in(ask(table[-3:]))) == {None}


def test_a_table_in_pieces(model, ask, monkeypatch):
    monkeypatch.setattr(text_pieces, "MAX_BYTES_READ_WHOLE", 0)
    monkeypatch.setattr(text_pieces, "_HEAD_BYTES", 0)
    monkeypatch.setattr(text_pieces, "BYTES_A_PIECE", 2000)
    table, is_late = people(400, seed=1), pl.int_range(400) >= 200
    assert "存款" in ask(table.with_columns(存款=pl.col("存款") * (1 + 9999 * is_late)), "-o out.csv").refusal
    assert "wholly empty" in ask(table.with_columns(存款=None), "-o out.csv").refusal
    assert not Path("out.csv").exists()
    assert warnings_in(ask(table.with_columns(存款=pl.when(is_late).then("存款")))) == [None] * 400


def test_a_model_of_format_1_has_no_summary(haogua):
    model = hg.load(path := FORMAT_1 / "logistic_regression.haogua")
    columns = {own.name: [1e9 if own.kind == "number" else None] * 3 for own in model.schema_.columns}
    pl.DataFrame(columns).write_csv("next.csv")
    run = haogua("predict", str(path), "next.csv")
    assert run.status == 0 and "warning" not in run.out
    assert "Fit the model again" in haogua("drift", str(path), "next.csv").refusal


def test_drift(fit, ask):
    fit(people(600))
    same = ask(people(500, seed=1), "--json", "drift").json
    assert (same["standing"], same["drifted"], same["rows"]) == ("stable", [], 500)

    richer = people(1000, seed=1).filter(pl.col("年收入") > 20)
    figures = ask(richer, "--json -o drift.html", "drift").json
    assert figures["drifted"] == ["年收入"] and figures["prediction"]["standing"] == "large"
    assert {own["column"]: own["psi"] for own in figures["columns"]} == hg.drift(hg.load("m.haogua"), richer).psi
    assert Path("drift.html").read_text("utf-8").count("<svg") == 3
    assert "发生了漂移" in (text := ask(richer, "--lang zh", "drift").out) and "“是”的概率" in text


def test_a_heading_among_the_data_gets_no_prediction(model, haogua):
    Path("next.csv").write_text("客户,年收入,存款,年龄,城市\n甲,4,9,30,北京\n华东区,,,,\n乙,6,8,41,上海\n", "utf-8")
    done = haogua("predict m.haogua next.csv")
    answers = pl.read_csv(io.StringIO(done.out))
    assert answers["prediction"].is_null().to_list() == answers["probability_是"].is_null().to_list() == [0, 1, 0]
    assert [warning is not None for warning in warnings_in(done)] == [False, True, False]


def test_one_row_that_lacks_a_cell_says_so(model, ask):
    (warning,) = warnings_in(ask(people(1, 1).with_columns(存款=None)))
    assert "存款" in warning


def test_fractions_for_percentages_are_another_unit(fit, ask):
    def rows(count, seed, scale):
        return people(count, seed).with_columns(used=scale * np.random.default_rng(seed + 9).random(count).round(3))

    fit(rows(400, 0, 100))
    assert not any(warnings_in(ask(rows(100, 1, 100))))
    assert all("used" in warning for warning in warnings_in(ask(rows(5, 1, 1))))
    refused = ask(rows(100, 1, 1))
    assert refused.status == 2 and "used" in refused.err


@pytest.mark.parametrize("steps", ["", "--impute mean --scale zscore", "--select forest"])
def test_missing_codes_mean_the_same_in_python(haogua, steps):
    random = np.random.default_rng(0)
    age, rate, town = random.integers(20, 70, 200), random.random(200), random.choice(["east", "west"], 200)
    coded = pl.DataFrame({"age": age, "rate": rate, "town": town, "y": age / 15 + 3 * rate + 2 * (town == "east")})
    coded[0, "age"], coded[1, "rate"], coded[2, "town"], coded[3, "age"] = 999, -1.0, "refused", -1
    coded.write_csv("coded.csv")
    haogua(
        f"fit coded.csv --target y --model linear --missing 999 --missing rate=-1 --missing refused {steps} -o m.haogua"
    )
    model, rows = hg.load("m.haogua"), coded.drop("y")[:20]
    blank = rows.clone()
    blank[0, "age"], blank[1, "rate"], blank[2, "town"] = None, None, None
    expected = model.predict(blank)
    assert (
        expected[3] < model.predict(rows.row(3, named=True) | {"age": None})[0] - 2
    )  # -1 is a code in another column only
    for table in rows, rows.to_pandas(), rows.to_dicts(), rows.to_pandas().astype({"town": "category"}):
        np.testing.assert_allclose(model.predict(table), expected)
    np.testing.assert_allclose([model.predict(row)[0] for row in rows.to_dicts()[:4]], expected[:4])


def with_cells(table, **changes):
    """The table as text, with the cells `{row: text}` of each named column replaced."""
    columns = {
        name: table[name].cast(pl.String).scatter(list(own), list(own.values())) for name, own in changes.items()
    }
    return table.with_columns(**columns)


def rooms(table):
    return table.with_columns(户型=pl.format("{}室{}厅", pl.col("年龄") % 4 + 1, pl.col("年龄") % 3))


@pytest.mark.parametrize("chunked", [False, True])
def test_a_cell_that_was_thrown_away_is_named_in_its_row(fit, ask, monkeypatch, chunked):
    known = with_cells(rooms(people(400)), y={0: None}, 存款={0: "已降3000元"})
    fit(known, "--model logistic --drop 年龄 --add 比=年收入/2 --drop 年收入")
    new = with_cells(
        rooms(people(3000, 1)),
        存款={3: " 已降1000元 ", 4: "N/A"},
        年收入={2900: "保密"},
        户型={7: "车位"},
        年龄={9: "不详"},
    )
    refusal = ask(new).refusal
    assert '--numbers "年收入"' in refusal
    assert "(1 in all)" in refusal
    if chunked:
        monkeypatch.setattr(text_pieces, "MAX_BYTES_READ_WHOLE", 1000)
        monkeypatch.setattr(text_pieces, "BYTES_A_PIECE", 15_000)
    warned = {row: text for row, text in enumerate(warnings_in(ask(new, "--numbers 年收入 --numbers 年龄"))) if text}
    said = """Column "{}" is "{}", which couldn't be read and was taken as missing"""
    assert warned == {
        3: said.format("存款", "已降1000元"),
        7: said.format("户型", "车位"),
        2900: said.format("年收入", "保密"),
    }


def test_an_unreadable_cell_stays_with_its_row_under_a_filter(fit, ask):
    fit(people(400))
    new = with_cells(people(30, 1).with_row_index("n"), 存款={20: "保密"})
    warnings = warnings_in(ask(new, "--numbers 存款 --where n>=15"))
    assert [row for row, text in enumerate(warnings) if text] == [5]


@pytest.mark.parametrize(("then", "now", "n_warned"), [(4, 2, 0), (4, 30, 30), (0, 30, 30), (40, 30, 0)])
def test_gaps_are_pointed_out_where_training_had_very_few(fit, ask, then, now, n_warned):
    def with_gaps(table, count):
        return table.with_columns(table["存款"].scatter(np.arange(count), None))

    fit(with_gaps(people(400), then))
    warnings = list(filter(None, warnings_in(ask(with_gaps(people(100, 1), now)))))
    assert len(warnings) == n_warned
    assert all('"存款" is empty, far more often' in text for text in warnings)


def test_a_multiplier_is_said_to_be_multiplied_out(haogua):
    people(50).with_columns(pl.format("{}万", "存款").alias("存款")).write_csv("t.csv")
    run = haogua("describe t.csv")
    assert 'Multiplied out "万" (1.5万 is 15,000) in "存款"' in run.out + run.err


def test_a_reason_has_no_midnight_and_a_bin_no_thousands_comma(haogua, fit, ask):
    def table(seed, factor):
        day = pl.datetime(2024, 1, 1) + pl.duration(days=(pl.col("年收入") * 10).cast(int))
        return people(400, seed).select("y", pl.col("存款") * factor, day=day)

    fit(table(0, 100), "--model logistic --time day")
    assert "00:00" not in Path("m.html").read_text("utf-8").partition("<details")[0]
    reasons = pl.read_csv(io.StringIO(ask(table(1, 100), "--explain").out))["reason_1"]
    assert reasons.str.contains(r"^day = [0-9-]+$").any()
    labels = re.findall(r"\([0-9][0-9,. ]+\]", ask(table(1, 300), command="drift").out)
    assert labels
    assert all(label.count(",") == 1 for label in labels)


def test_a_row_whose_leading_cell_is_unreadable_gets_no_prediction(haogua):
    random = np.random.default_rng(0)
    listed, miles = random.uniform(10, 90, (2, 300)).round(1)
    cells = pl.DataFrame({"listed": listed, "miles": miles, "price": listed - miles / 10}).cast(pl.String)
    unpriced = pl.DataFrame({"listed": ["cut by 3"] * 8 + ["50"], "miles": ["5"] * 8 + ["few"], "price": [None] * 9})
    pl.concat([cells, unpriced], how="vertical_relaxed").write_csv("cars.csv")
    assert '--drop "listed"' in haogua("fit cars.csv --target price --model linear").out
    run = haogua("predict cars.haogua cars.csv -o out.csv")
    assert '--drop "listed"' in run.err
    assert pl.read_csv("out.csv", infer_schema=False)["prediction"].is_null().arg_true().to_list() == [*range(300, 308)]
    assert haogua("predict cars.haogua cars.csv --force -o out.csv").status == 0
    assert pl.read_csv("out.csv", infer_schema=False)["prediction"].null_count() == 0
