"""SPSS, Stata, ARFF, ods and xlsb files. All are saved as .csv, since the format comes from the contents."""

import datetime as dt
import os
import struct

import polars as pl
import pytest

import haogua as hg
from cases.other_formats import ARFF, ods, spss, stata, xlsb
from haogua import extras

SHEET = [["销售表"], ["城市", "金额", "code"], ["杭州", 1.5, "007"], ["宁波", 2, "012"], ["合计", 3.5, ""]]
NUMBER = '<table:table-cell office:value-type="float" office:value="1" {}/>'


@pytest.mark.parametrize("settings", [{}, {"compress": True}, {"row_compress": True}])
def test_spss_with_labels_and_codes_for_missing(read, settings):
    loaded = read(spss(**settings))
    assert loaded.frame.to_dict(as_series=False) == {
        "sex": ["女", "男", None, "女"],
        "mood": [1, 3, 5, None],
        "pay": [1.5, None, 3, None],
        "city": ["杭州", None, "b", "b"],
        "day": [dt.date(2024, 1, day) for day in range(1, 5)],
    }
    assert loaded.frame["sex"].dtype == pl.Enum(["男", "女"])
    said = " ".join(note.say() for note in loaded.notes)
    assert all(words in said for words in ("您的性别", "97…99", 'only some have a label, in "mood"'))


def test_an_option_or_the_model_chooses_between_codes_and_labels(read):
    other_way = read(spss(), numbers=("sex",), text=("mood",))
    assert other_way.frame.select("sex", "mood").rows()[:2] == [(2, "bad"), (1, "3")]
    model = hg.Imputer().fit(other_way.frame)
    assert read(spss(), like=model).frame.select("sex", "mood").rows()[:2] == [(2, "bad"), (1, "3")]


@pytest.mark.parametrize("version", [114, 118])
def test_stata_as_pandas_writes_it(read, version):
    assert read(stata(version)).frame.rows() == [("high", 0.5, "a"), ("low", None, "b"), ("high", 2, None)]


@pytest.mark.parametrize(("version", "encoding"), [(114, "gb18030"), (117, "utf-8")])
def test_chinese_in_old_stata(read, version, encoding):
    labels = ("小学及以下", "大学本科")
    content = stata(version, ("a" * len(labels[0].encode(encoding)), "b" * len(labels[1].encode(encoding))))
    for letter, label in zip(b"ab", (own.encode(encoding) for own in labels), strict=True):
        content = content.replace(bytes([letter]) * len(label), label)
    for options in ({}, {"encoding": encoding}):
        assert read(content, **options).frame["level"].to_list() == [labels[1], labels[0], labels[1]]


def test_a_header_that_claims_too_many_rows(refusal):
    most = 10**8 if os.name == "nt" else 2**31 - 1  # ReadStat can't seek that far on Windows, and calls it damaged
    for rows, key in ((most, "too_many_cells"), (5_000_000, "damaged")):
        assert refusal(stata(114)[:6] + struct.pack("<i", rows) + stata(114)[10:])[0] == key


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_arff_of_every_type(columns, encoding):
    assert columns(ARFF.encode(encoding)) == {
        "色泽": ["青绿", "乌 黑", "青绿"],
        "sugar content": [0.46, None, 0.5],
        "seeds": [3, 4, 0],
        "grade": ["2", "1", "3"],
        "remark": ["a, b", None, "x"],
        "picked": [dt.date(2024, 2, 1), None, dt.date(2024, 2, 3)],
    }


def test_faults_in_arff_name_their_line(refusal):
    assert refusal(ARFF.replace("0.46", "much")) == ("bad_arff", {"line": 11})
    assert refusal(ARFF.replace("{1,2,3}", "{" + "1," * 200 + "a b}")) == ("bad_arff", {"line": 6})
    sparse = "@relation r\n" + "".join(f"@attribute a{at} real\n" for at in range(5000)) + "@data\n" + "{}\n" * 5000
    assert refusal(sparse)[0] == "far_cell"


@pytest.mark.parametrize("content", [ARFF, spss()], ids=["arff", "spss"])
def test_the_message_names_the_extra(saved, monkeypatch, content):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(hg.InputError, match=r"haogua\[formats\]"):
        hg.read_table(saved(content))


@pytest.mark.parametrize("write", [ods, xlsb])
def test_a_workbook_reads_as_its_xlsx_does(read, write):
    assert read(write(SHEET)).frame.equals(read(SHEET).frame)
    assert read(write(SHEET)).frame.rows() == [("杭州", 1.5, "007"), ("宁波", 2, "012")]


def test_merged_and_hidden_rows_in_ods(read):
    merged = NUMBER.format('table:number-rows-spanned="2"') + NUMBER.format("")
    covered = "<table:covered-table-cell/>" + NUMBER.format("")
    rows = [f"<table:table-row>{merged}", f'<table:table-row table:visibility="filter">{covered}']
    loaded = read(ods([["a", "b"], *(row + "</table:table-row>" for row in rows)]))
    assert loaded.frame.rows() == [(1, 1), (1, 1)]
    assert [note.fields["lines"] for note in loaded.notes if "hidden" in note.key] == [[3]]


def test_an_ods_file_that_repeats_a_cell_without_end(refusal):
    cell = NUMBER.format('table:number-columns-repeated="16000"')
    assert (
        refusal(ods([f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>']))[0]
        == "far_cell"
    )
    spaces = '<table:table-cell office:value-type="string"><text:s text:c="9000000000"/></table:table-cell>'
    assert refusal(ods([f"<table:table-row>{spaces}</table:table-row>"]))[0] == "workbook_too_large"
