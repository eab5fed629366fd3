"""What the three kinds of file hold, and what is refused."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import numpy as np
import onnx
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import haogua as hg
from cases import mixed_table
from cases.exports import assert_agrees
from haogua.exporting.lowering.model import lower
from haogua.exporting.sql import query

TABLE, SCORE = mixed_table(200)
CARD = hg.ScorecardClassifier().fit(TABLE, SCORE > 3)
LINE = hg.LinearRegression().fit(pl.DataFrame({"x": [0.0, 1, 5]}), [1, 3, 11])


def text_of(model, path, **options):
    hg.export(model, path, **options)
    return path.read_text("utf-8")


def test_a_python_file_runs_without_any_package(tmp_path):
    hg.export(CARD, tmp_path / "card.py")
    row = TABLE.row(0, named=True) | {"入职": "2021-03-04"}
    script = f"import sys; sys.path.append({str(tmp_path)!r}); import card; print(card.predict({row!a})['score'])"
    printed = subprocess.run([sys.executable, "-I", "-S", "-c", script], capture_output=True, text=True, check=True)
    assert int(printed.stdout) == CARD.points(row)[0]


@pytest.mark.parametrize("row", [{}, {"x": "1.2万"}, {"x": float("inf")}])
def test_a_python_file_names_the_column_of_a_bad_cell(row, tmp_path):
    exec(text_of(LINE, tmp_path / "line.py"), module := {})
    with pytest.raises(ValueError, match="'x'"):
        module["predict"](row)


def test_an_onnx_file_is_valid_and_has_an_input_for_each_column(tmp_path):
    for model in CARD, hg.RandomForestClassifier(3), hg.KNeighborsClassifier(scale=True):
        hg.export(model.fit(TABLE, SCORE > 3), tmp_path / "model.onnx")
        onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
        inputs = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "model.onnx").get_inputs()
        assert [(own.name, own.type) for own in inputs] == [
            (name, "tensor(string)" if name == "色泽" else "tensor(double)") for name in TABLE.columns
        ]


def test_a_column_may_have_the_name_of_an_output(engine):
    X = TABLE.rename({"工龄": "score", "年龄": "prediction"})
    assert_agrees(hg.ScorecardClassifier(min_iv=0).fit(X, SCORE > 3), X, engine)


def test_a_scorecard_s_query_has_a_case_with_the_points_of_each_column(tmp_path):
    text = text_of(CARD, tmp_path / "card.sql", dialect="postgres")
    by_name = {CARD.schema_.features[one.feature].name: one for one in CARD.learned_.state.kept}
    years, colour = by_name["工龄"], by_name["色泽"]
    assert f'WHEN "hg_工龄" < {years.bins.edges[0]:g} THEN {years.points[0]}\n' in text
    assert f"WHEN '乌黑' THEN {colour.points[colour.bins.level_bins[0]]}\n" in text
    assert "19.0::float8 * POWER(2, (hgscore - 600) / 50.0::float8)" in text
    assert all(f'END AS "points_{name}"' in text for name in by_name)


def test_a_query_returns_the_table_s_columns_or_the_ids(tmp_path, postgres):
    model, rows = hg.LogisticRegression(scale=True).fit(TABLE, SCORE > 3), TABLE.with_row_index("row_id")
    added = ["prediction", "probability_False", "probability_True"]
    with duckdb.connect() as database:
        database.execute('CREATE SCHEMA s; CREATE TABLE s."my table" AS FROM rows')
        for ids, kept in ((), rows.columns), ("row_id", ["row_id"]):
            text = text_of(model, tmp_path / "model.sql", dialect="duckdb", table="s.my table", ids=ids)
            assert database.sql(text).columns == kept + added
    with closing(sqlite3.connect(":memory:")) as database:
        rows.with_columns(pl.col("入职").cast(pl.String)).to_pandas().to_sql("data", database, index=False)
        result = database.execute(text_of(model, tmp_path / "model.sql"))
        assert [own[0] for own in result.description] == rows.columns + added
    postgres.load(lower(model).inputs, TABLE)
    assert postgres.execute(text_of(model, tmp_path / "model.sql", dialect="postgres"))[0] == rows.columns + added


def test_a_table_that_was_scored_before_is_scored_afresh(tmp_path):
    rows = TABLE.with_columns(
        pl.lit(13.5).alias(name) for name in ("hg1", "hg_工龄", "points_工龄", "hgscore", "hg_row")
    )
    with duckdb.connect() as database:
        scored = database.execute("CREATE TABLE data AS FROM rows").execute(
            text_of(CARD, tmp_path / "a.sql", dialect="duckdb")
        )
        assert [row[-1] for row in scored.fetchall()] == CARD.points(TABLE).tolist()
    with closing(sqlite3.connect(":memory:")) as database:
        rows.with_columns(pl.col("入职").cast(pl.String)).to_pandas().to_sql("data", database, index=False)
        scored = database.execute(text_of(CARD, tmp_path / "a.sql")).fetchall()
        assert [(row[0], row[-1]) for row in scored] == list(zip(TABLE["工龄"], CARD.points(TABLE), strict=True))


def test_duckdb_s_booleans_of_yes_and_no_are_those_levels(tmp_path):
    table = pl.DataFrame({"owns": ["Yes", "No", "No", "Yes"]})
    table.write_csv(tmp_path / "t.csv")
    model = hg.Ridge().fit(table, [9, 1, 2, 7])
    with duckdb.connect() as database:
        database.execute("CREATE TABLE data AS FROM read_csv(?)", [str(tmp_path / "t.csv")])
        rows = database.execute(text_of(model, tmp_path / "a.sql", dialect="duckdb")).fetchall()
    assert rows[0][0] is True
    assert [row[-1] for row in rows] == pytest.approx(model.predict(table))


def test_mysql_takes_imported_text_as_numbers_truths_or_gaps(tmp_path, mariadb):
    table = pl.DataFrame({"x": [3.0, None, 1e-7, None], "b": [True, False, None, True]})
    model = hg.Ridge().fit(table, [1, 2, 4, 8])
    mariadb.execute("CREATE OR REPLACE TABLE data (x TEXT, b TEXT)")
    mariadb.execute("INSERT INTO data VALUES ('3', 'true'), ('NA', '0'), ('1e-7', ''), ('', '1')")
    rows = mariadb.execute(text_of(model, tmp_path / "a.sql", dialect="mysql"))[1]
    assert [row[-1] for row in rows] == pytest.approx(model.predict(table))


def test_sqlite_takes_imported_text_as_numbers_or_gaps_and_misses_no_column(tmp_path):
    text = text_of(LINE, tmp_path / "line.sql")
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("CREATE TABLE data (x TEXT); INSERT INTO data VALUES ('3'), ('NA'), (''), ('1.2万')")
        assert [row[-1] for row in database.execute(text)] == pytest.approx([7, 5, 5, 5])
        database.execute("ALTER TABLE data RENAME x TO y")
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            database.execute(text)


def test_nan_in_a_database_is_a_gap(tmp_path, postgres):
    make = "DROP TABLE IF EXISTS data; CREATE TABLE data AS SELECT CAST('NaN' AS float8) AS x"
    postgres.execute(make)
    assert postgres.execute(text_of(LINE, tmp_path / "a.sql", dialect="postgres"))[1][0][-1] == pytest.approx(5)
    with duckdb.connect() as database:
        text = text_of(LINE, tmp_path / "a.sql", dialect="duckdb")
        assert database.execute(make).execute(text).fetchone()[-1] == pytest.approx(5)


def test_the_deepest_trees_run(engine):
    x = np.arange(300.0)
    chain = hg.DecisionTreeClassifier().fit(pl.DataFrame({"x": x}), x % 2)
    assert chain.get_depth() > 250
    assert_agrees(chain, pl.DataFrame({"x": x}), engine)
    X = pl.DataFrame({"x": np.arange(2.0**10)})
    assert_agrees(hg.DecisionTreeRegressor().fit(X, X["x"]), X.head(200), engine)


def test_hundreds_of_classes_run(engine):
    X = pl.DataFrame({"x": np.arange(300.0)})
    assert_agrees(hg.NaiveBayes().fit(X, np.arange(300) // 2), X.head(9), engine, as_they_are=True)


def test_sqlite_s_work_grows_with_the_rows_and_not_their_square(tmp_path):
    def steps_for(n_rows):
        with closing(sqlite3.connect(":memory:")) as database:
            pl.DataFrame({"x": np.arange(n_rows)}).to_pandas().to_sql("data", database)
            ticks = []
            database.set_progress_handler(lambda: ticks.append(1), 100)
            database.execute(text_of(LINE, tmp_path / "line.sql")).fetchall()
        return len(ticks)

    assert steps_for(2000) < 11 * steps_for(200)


def test_thousands_of_trees_run(engine):
    model = hg.GradientBoostingRegressor(1200, max_depth=1, random_state=0).fit(TABLE, SCORE)
    assert_agrees(model, TABLE.head(10), engine)


def of_columns(*names):
    return hg.Ridge().fit(pl.DataFrame(dict.fromkeys(names, (1.0, 2, 4))), [1, 2, 3])


def tree_of(numbers):
    return hg.DecisionTreeRegressor().fit(pl.DataFrame({"n": numbers}), np.arange(len(numbers)))


WORDS = ["the", "quick", "brown", "fox", "jumps", "over", "a", "lazy", "dog", "and", "runs", "far", "away", "home"]
NOTES = pl.DataFrame({"note": [" ".join(np.random.default_rng(seed).choice(WORDS, 9)) for seed in range(200)]})
REFUSED = {
    '"note" is free text': (lambda: hg.Ridge().fit(NOTES, SCORE), "a.py", None),
    "StandardScaler is not one of haogua's": (lambda: make_pipeline(StandardScaler(), LINE), "a.py", None),
    "offsets": (lambda: hg.PoissonRegressor().fit(TABLE, SCORE**2, offset=np.ones(200)), "a.py", None),
    "metric='haversine'": (lambda: hg.KNeighborsRegressor(1, metric="haversine").fit(np.eye(2), [1, 2]), "a.py", None),
    "beyond 2": (lambda: tree_of([2**60, 2**60 + 1]), "a.py", None),
    'same column: "a", "A"': (lambda: of_columns("a", "A"), "a.sql", "sqlite"),
    "PostgreSQL takes these names": (lambda: of_columns("长" * 21 + "一", "长" * 21 + "二"), "a.sql", "postgres"),
    "MySQL can't have a column": (lambda: of_columns("a" * 65), "a.sql", "mysql"),
    "can't be written safely": (lambda: of_columns("${env:HOME}"), "a.sql", "spark"),
    "limit on depth in SQLite is 10": (lambda: tree_of(np.arange(2048.0)), "a.sql", None),
    "PostgreSQL has room for": (lambda: of_columns(*map(str, range(1600))), "a.sql", "postgres"),
    "empty text as a level": (lambda: hg.Ridge().fit(pl.DataFrame({"x": ["", "a"]}), [1, 2]), "a.onnx", None),
    "no dialect": (lambda: LINE, "a.sql", "oracle"),
    "only for a query": (lambda: LINE, "a.py", "sqlite"),
    "Cannot tell what format": (lambda: LINE, "a.txt", None),
}  # fmt: skip


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("words", REFUSED)
def test_a_refusal_names_its_cause_and_writes_nothing(words, tmp_path):
    make, name, dialect = REFUSED[words]
    model = make()
    with pytest.raises(hg.InputError, match=words):
        hg.export(model, tmp_path / name, dialect=dialect)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("limit", "value"), [("MAX_QUERY_BYTES", 500), ("MAX_STEPS", 1)])
def test_a_query_past_a_limit_is_refused(limit, value, monkeypatch, tmp_path):
    monkeypatch.setattr(query, limit, value)
    with pytest.raises(hg.InputError, match="the limit on its"):
        hg.export(CARD, tmp_path / "card.sql")
