import datetime as dt
from types import SimpleNamespace

import polars as pl
import pytest

from haogua.tables.schema import Column, Schema

TRAINING = (
    "code;amount;day;share;level;dose;y\n"
    "007;1,5;31/01/2024;12%;Very Low;-200;a\n"
    "120;1.200;01/02/2024;5%;High;3;b\n"
    "120;7;02/02/2024;5%;High;4;b\n"
)
HEADER = "code;amount;day;share;level;dose\n"


@pytest.fixture
def trained(read):
    """What a model remembers of a file: its reading, and the schema of the columns that it uses."""

    def train(content, target, unused=(), **options):
        loaded = read(content, **options)
        features = [column for column in loaded.frame if column.name not in (target, *unused)]
        schema = [
            Column(column.name, "category", tuple(column.drop_nulls().unique().sort()))
            if column.dtype == pl.String
            else Column(column.name, "date" if column.dtype == pl.Date else "number")
            for column in features
        ]
        classes = loaded.frame[target].unique().to_list()
        return SimpleNamespace(
            reading_=loaded.reading, schema_=Schema(tuple(schema), True), target_name_=target, classes_=classes
        )

    return train


@pytest.fixture
def model(trained):
    return trained(TRAINING, "y", missing=("-200",))


def test_one_row_is_read_as_the_training_file_was(read, model):
    frame = read(HEADER + "120;1.200;01/02/2024;12%;very_low;-200\n", like=model).frame
    assert frame.rows() == [("120", 1200.0, dt.date(2024, 2, 1), 0.12, "Very Low", None)]
    assert frame.dtypes == [pl.String, pl.Float64, pl.Date, pl.Float64, pl.String, pl.Int64]


def test_blank_columns_keep_their_types(read, model):
    frame = read(HEADER + "007;;;;;\n", like=model).frame
    assert frame.rows() == [("007", None, None, None, None, None)]
    assert frame.dtypes == [pl.String, pl.Float64, pl.Date, pl.Float64, pl.String, pl.Int64]


def test_the_next_file_may_have_another_format_and_other_columns(read, model, tmp_path):
    row = {"remark": "x", "dose": -200, "level": "HIGH", "share": 0.12, "day": dt.date(2024, 2, 1), "amount": 1.234}
    row |= {"CODE": 7, "y": "A"}
    expected = {**row, "dose": None, "level": "High", "code": "007", "y": "a"}
    del expected["CODE"]
    pl.DataFrame([row]).write_parquet(parquet := tmp_path / "next.parquet")
    workbook = {"Old": [["p", "q"], [1, 2]], "New": [["Title"], list(row), list(row.values())]}
    assert read(workbook, like=model).frame.to_dicts() == [expected]
    assert read(parquet, like=model).frame.to_dicts() == [expected]


def test_cells_that_prove_another_convention_are_read_by_it_with_a_warning(read, model):
    loaded = read(HEADER + "007;1.5;01/31/2024;1%;High;1\n007;1.200;01/02/2024;1%;High;1\n", like=model)
    assert loaded.frame["amount"].to_list() == [1.5, 1.2]
    assert loaded.frame["day"][1] == dt.date(2024, 1, 2)
    (doubt,) = [note for note in loaded.notes if note.key == "reading.doubt_changed_convention"]
    assert doubt.fields["columns"] == ["amount", "day"]


@pytest.mark.parametrize(
    ("content", "key", "column"),
    [
        (HEADER + "007;many;;;;\n", "stray_for_model", "amount"),
        (HEADER + "007;;45091;;;\n", "stray_for_model", "day"),
        (HEADER + "007;;;12;;\n", "bare_percentage", "share"),
        (HEADER + "007;;;$12;;\n", "mixed_units", "share"),
        (HEADER.replace(";", ",") + "007,1.200,,,,\n", "ambiguous", "amount"),
    ],
)
def test_a_cell_that_contradicts_the_model_is_refused(refusal, model, content, key, column):
    found, fields = refusal(content, like=model)
    assert (found, fields["column"], fields["line"]) == (key, column, 2)


def test_a_new_unit_is_warned_of(notes, model):
    assert notes(HEADER + "007;;;;;12%\n", like=model)["doubt_new_unit"]["columns"] == ["dose"]


def test_a_fault_in_a_column_that_the_model_does_not_use_stops_nothing(columns, trained):
    model = trained("x,y\n1,2\n3,4\n", "y")
    table = columns("x,y,seen\n5,pending,01/02/2024\n", like=model)
    assert table == {"x": [5], "y": ["pending"], "seen": ["01/02/2024"]}


def test_levels_that_differ_by_case_stay_apart(columns, trained):
    model = trained("gene,y\nAA,1\nAa,2\naa,3\n", "y")
    assert columns("gene\n" + "AA\n" * 40 + "Aa\n", like=model)["gene"][-2:] == ["AA", "Aa"]


def test_a_level_is_never_a_marker_a_total_or_a_note(columns, trained):
    model = trained("kind,x,y\nTotal,1,a\nNA,7,b\nShell,2,b\n", "y")
    assert columns("kind,x\nNA,1\nTotal,1\n", like=model)["kind"] == ["NA", "Total"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("b,9,red,2.5\n", {"column_1": ["b"], "column_2": [9], "column_3": ["red"], "column_4": [2.5]}),
        ("9,red,2.5\n", {"column_2": [9], "column_3": ["red"], "column_4": [2.5]}),
        ("red,\n", {"column_3": ["red"], "column_4": [None]}),
        ("column_4,column_3\n2.5,red\n", {"column_4": [2.5], "column_3": ["red"]}),
    ],
)
def test_a_file_without_a_header_is_matched_by_position(columns, trained, content, expected):
    model = trained("a,1,red,1.5\nb,2,red,3.5\n", "column_1", unused=["column_2"])
    assert columns(content, like=model) == expected


def test_a_file_without_a_header_must_have_a_fitting_width(refusal, trained):
    model = trained("a,1,red,1.5\nb,2,red,3.5\n", "column_1")
    assert refusal("1,red\n", like=model)[0] == "cannot_match_by_position"


def test_a_header_of_numbers_is_known_by_its_names(columns, trained):
    model = trained("1,2,3\n4,5,6\n", "3", header=True)
    assert columns("2,1\n7,8\n", like=model) == {"2": [7], "1": [8]}


@pytest.mark.parametrize("encoding", ["big5", "utf-8", "utf-16"])
def test_the_next_file_is_in_unicode_or_the_training_files_encoding(columns, trained, encoding):
    model = trained("a,y\n蘋果,1\n香蕉,2\n".encode("big5"), "y", encoding="Big5")
    assert columns("a,y\n蘋果,1\n".encode(encoding), like=model)["a"] == ["蘋果"]


def test_a_model_fitted_from_python_is_followed_by_its_schema(read):
    schema = [Column("zip", "category", ("10001", "?")), Column("x", "number"), Column("when", "datetime")]
    step = SimpleNamespace(schema_=Schema(tuple(schema), True))
    pipeline = SimpleNamespace(steps=[("skip", "passthrough"), ("first", step), ("last", object())])
    for model in (step, pipeline):
        frame = read("when,x,zip\n2024-01-02,007,10001\n,,?\n", like=model).frame
        assert frame.rows() == [(dt.datetime(2024, 1, 2), 7.0, "10001"), (None, None, "?")]


def test_words_around_numbers_are_known_in_one_row(columns, trained):
    model = trained("x,y\n共5次带看,a\n共12次带看,b\n共7次带看,a\n", "y")
    assert columns("x\n共3次带看\n", like=model)["x"] == [3]


@pytest.mark.parametrize(
    ("offset", "cell", "hour"),
    [("+08:00", "10:00", 10), ("+01:00", "10:00+02:00", 10), ("+05:30", "04:30Z", 10), ("Z", "10:00-03:00", 13)],
)
def test_times_are_on_the_training_file_s_clock(columns, trained, offset, cell, hour):
    model = trained(f"when,y\n2024-03-01T09:00{offset},a\n2024-03-01T20:00{offset},b\n", "y")
    (instant,) = columns(f"when,site\n2024-03-10 {cell},x\n", like=model)["when"]
    assert instant.replace(tzinfo=None) == dt.datetime(2024, 3, 10, hour)


def test_like_must_be_fitted(refusal):
    assert refusal("a\n1\n", like=object())[0] == "not_a_model"
