"""Small files in the formats that haogua reads and doesn't write."""

import datetime as dt
import io
import tempfile
import zipfile
from functools import cache
from pathlib import Path
from xml.sax.saxutils import escape

import pandas as pd
import pyreadstat
from pyxlsbwriter import XlsbWriter

ARFF = """% 西瓜
@RELATION melons
@attribute\t色泽 {青绿, '乌 黑',"it's"}
@attribute 'sugar content' REAL
@attribute seeds integer [0, 99]
@attribute grade {1,2,3}
@attribute remark string
@attribute picked date "dd/MM/yyyy"

@data
青绿, 0.46, 3, 2, 'a, b', 01/02/2024
% a comment
'乌 黑',?,4,1,?,?
{1 0.5, 3 3, 4 x, 5 03/02/2024}
"""


def _written(write):
    with tempfile.TemporaryDirectory() as folder:
        write(path := str(Path(folder, "table")))
        return Path(path).read_bytes()


@cache
def spss(**settings):
    days = [dt.date(2024, 1, day) for day in range(1, 5)]
    frame = pd.DataFrame(
        {
            "sex": [2, 1, 9, 2],
            "mood": [1, 3, 5, 98],
            "pay": [1.5, -1, 3, None],
            "city": ["杭州", "", "b", "b"],
            "day": days,
        }
    )
    settings |= {
        "column_labels": {"sex": "您的性别"},
        "variable_value_labels": {"sex": {1: "男", 2: "女", 9: "拒答"}, "mood": {1: "bad", 5: "good"}},
        "missing_ranges": {"sex": [9], "mood": [{"lo": 97, "hi": 99}], "pay": [-1]},
    }
    return _written(lambda path: pyreadstat.write_sav(frame, path, **settings))


@cache
def stata(version, labels=("low", "high")):
    frame = pd.DataFrame({"level": [2, 1, 2], "x": [0.5, None, 2], "word": ["a", "b", ""]})
    stream, stamp = io.BytesIO(), dt.datetime(2024, 1, 1)
    value_labels = {"level": dict(enumerate(labels, 1))}
    frame.to_stata(stream, write_index=False, version=version, value_labels=value_labels, time_stamp=stamp)
    return stream.getvalue()


def xlsb(rows):
    width = max(map(len, rows))

    def write(path):
        with XlsbWriter(path) as writer:
            writer.add_sheet("data")
            writer.write_sheet([row + [None] * (width - len(row)) for row in rows])

    return _written(write)


def ods(rows):
    """A row is a list of cells, or its XML."""

    def cell(value):
        if isinstance(value, str):
            text = f"<text:p>{escape(value.replace(chr(0), ''))}</text:p>"
            attributes = 'table:number-columns-repeated="1" office:value-type="string"'
            return f"<table:table-cell {attributes}>{text}</table:table-cell>"
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    start, end = '<table:table-row table:number-rows-repeated="1">', "</table:table-row>"
    body = "".join(row if isinstance(row, str) else start + "".join(map(cell, row)) + end for row in rows)
    sheet = f'<office:spreadsheet><table:table table:name="data">{body}</table:table></office:spreadsheet>'
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", '<manifest:manifest manifest:version="1.2"/>')
        archive.writestr("content.xml", f"<office:document-content>{sheet}</office:document-content>")
    return stream.getvalue()
