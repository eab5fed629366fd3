import json

import polars as pl
import pytest

from haogua.tables.reading.read import read_table
from haogua.tables.structure import RowStructure
from haogua.workflows.prepare.describe import describe, findings

UNRELATED = RowStructure()


def leaks(frame, target):
    phrases = [note.text for note in findings(frame, target, None, UNRELATED, None).blocks if "give" in note.text.key]
    return {column.fields["name"] for phrase in phrases for column in phrase.fields["columns"]}


def test_clean_tables_give_their_published_counts_and_no_leak(reference_data):
    for entry in json.loads((reference_data / "tables/index.json").read_text("utf-8")):
        frame = pl.read_parquet(reference_data / "tables" / entry["file"])
        notes = {note.text.key: note.text for note in findings(frame, None, None, UNRELATED, None).blocks}
        repeats = notes.get("describe.duplicates") or notes.get("describe.duplicates_by_chance")
        assert (repeats.fields["rows"].fields["count"] if repeats else 0) == entry["duplicate_rows"], entry["name"]
        assert describe(frame)["columns"]["missing"].sum() == entry["missing_cells"], entry["name"]
        assert leaks(frame, entry["target"]) == set(), entry["name"]


@pytest.mark.parametrize(
    "name", ["beijing_air.xlsx", "istanbul_stocks.xlsx", "watermelon_gbk.csv", "shop_sales.xls", "user_knowledge.xls"]
)
def test_wild_files_name_just_their_known_leaks(reference_data, name):
    index = json.loads((reference_data / "wild/index.json").read_text("utf-8"))
    entry = next(entry for entry in index if entry["file"] == name)
    frame = read_table(reference_data / "wild" / name)
    as_read = dict(zip(entry["column_kinds"], frame.columns, strict=True))
    assert leaks(frame, as_read[entry["target"]]) == {as_read[leak] for leak in entry.get("leaks_target", [])}
