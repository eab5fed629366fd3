import json
from types import SimpleNamespace

import polars as pl
import pytest

from haogua.errors import InputError
from haogua.tables.reading.read import read_with_record
from haogua.tables.reading.record import ReadOptions
from haogua.tables.roles import unusable_columns
from haogua.tables.schema import Column, Schema

WILD_FILES = [
    *("air_quality_semicolon.csv", "algerian_fires.csv", "auto_imports.csv", "beijing_air.xlsx"),
    *("istanbul_stocks.xlsx", "province_gdp.xls", "province_gdp_gbk.csv", "shop_sales.xls", "user_knowledge.xls"),
    *("water_colour_gbk.csv", "watermelon_gbk.csv"),
]
KINDS = {"integer": "number", "text": "category"}


def read(path, like=None, **options):
    return read_with_record(path, ReadOptions(**options), like)


@pytest.mark.parametrize("name", WILD_FILES)
def test_a_wild_file_reads_as_its_index_says(reference_data, tmp_path, name):
    index = {entry["file"]: entry for entry in json.loads((reference_data / "wild/index.json").read_text("utf-8"))}
    assert sorted(index) == WILD_FILES
    entry, path = index[name], tmp_path / name
    content = (reference_data / "wild" / name).read_bytes()
    path.write_bytes(
        content.replace(b"14.6 9,12.5,10.4,,", b"14.6,9,12.5,10.4,")
    )  # the index counts the repaired fires
    frame, reading, _ = read(path)

    assert frame.shape == (entry["rows"], entry["columns"])
    assert sum(frame.null_count().row(0)) == entry["missing_cells"]
    assert reading.has_header == entry.get("has_header", True)
    assert reading.sheet == entry.get("sheet", reading.sheet)
    expected = entry["column_kinds"]
    if reading.has_header:
        assert frame.columns == list(expected)
    frame.columns = list(expected)

    reasons = unusable_columns(frame, entry["target"])
    left_out = {column: "id" for column, reason in reasons.items() if reason.key != "roles.constant"}
    kinds = {column: KINDS.get(found.kind, found.kind) for column, found in zip(expected, reading.columns, strict=True)}
    if "target_counts" in entry:
        labels = frame[entry["target"]].cast(pl.String)
        assert dict(labels.value_counts().rows()) == entry["target_counts"]
        kinds[entry["target"]] = "category"  # whole-number labels read as numbers
    assert kinds | left_out == expected


def test_the_lost_comma_gets_its_line_and_a_way_on(reference_data):
    with pytest.raises(InputError, match=r'line 171 has "14\.6 9".*--missing'):
        read(reference_data / "wild/algerian_fires.csv")
    assert read(reference_data / "wild/algerian_fires.csv", missing=("14.6 9",))[0].shape == (244, 14)


def test_the_air_quality_code_for_missing_is_pointed_out_and_can_be_dropped(reference_data):
    path = reference_data / "wild/air_quality_semicolon.csv"
    (doubt,) = [note.fields for note in read(path)[2] if note.key == "reading.doubt_missing_code"]
    assert (doubt["code"], len(doubt["columns"])) == ("-200", 13)
    assert sum(read(path, missing=("-200",))[0].null_count().row(0)) == 16_701


def test_the_test_sheet_is_spelled_as_the_training_sheet(reference_data):
    path = reference_data / "wild/user_knowledge.xls"
    training, reading, _ = read(path)
    schema = Schema(tuple(Column(name, "number") for name in training.columns[:-1]), True)
    model = SimpleNamespace(reading_=reading, schema_=schema, target_name_="UNS", classes_=training["UNS"].unique())
    assert set(read(path, model, sheet="Test_Data")[0]["UNS"]) == set(training["UNS"])


def test_clean_tables_survive_being_saved_as_csv_and_keep_their_features(reference_data, tmp_path):
    paths = sorted(reference_data.glob("tables/*.parquet"))
    assert paths
    for path in paths:
        original = pl.read_parquet(path)
        assert read(path)[0].schema == original.schema
        assert not unusable_columns(original, None), path.name
        original.write_csv(tmp_path / "saved.csv")
        expected = original.with_columns(pl.col(pl.String).str.strip_chars())
        assert read(tmp_path / "saved.csv")[0].to_dict(as_series=False) == expected.to_dict(as_series=False), path.name


def test_wekas_tables_read_as_a_plain_reader_has_them(reference_data):
    paths = sorted(reference_data.glob("reference/c45/*.csv"))
    assert paths
    for path in paths:
        assert read(path)[0].equals(pl.read_csv(path, infer_schema_length=None, null_values="?")), path.name


def test_an_xls_cell_past_the_last_column_is_refused(reference_data, tmp_path):
    content = bytearray((reference_data / "wild" / "province_gdp.xls").read_bytes())
    content[6017] = 0xEF  # the high byte of one cell's column
    (tmp_path / "damaged.xls").write_bytes(content)
    with pytest.raises(InputError, match="column 61,190"):
        read_with_record(tmp_path / "damaged.xls", ReadOptions())
