import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest

from cases.remarks import rare_word, remarks
from haogua.tables.encoding import encode_to_fit
from haogua.tables.frames import source_of
from haogua.tables.free_text.detection import with_declared_text
from haogua.tables.roles import unusable_columns
from haogua.tables.structure import find_structure, group_rows

N = 400
ENGLISH, CHINESE = (remarks(N, lang)[0]["remark"].to_list() for lang in ("en", "zh"))
WORDS = [rare_word(row) for row in range(3 * N)]


def kind_of(cells, name="x", categorical=None):
    return encode_to_fit(source_of({name: cells}), categorical).schema.columns[0].kind


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ENGLISH),
        ("x", CHINESE),
        ("x", ENGLISH[:100] * 4),
        ("x", ENGLISH[:6] + [None] * 394),
        ("x", ENGLISH[:40] + ["none", "ok", "good"] * 120),
        ("x", CHINESE[:40] + ["好", "无", "不错"] * 120),
        ("x", CHINESE[:100] + ["此用户没有填写任何评价内容"] * 300),
        ("x", [" ".join(WORDS[row : row + 4]) for row in range(N)]),
        ("name", ENGLISH),
        ("Title", [" ".join(WORDS[row : row + 2]).title() for row in range(N)]),
        ("备注", [text[:4] for text in CHINESE]),
    ],
    ids=["english", "chinese", "copies", "blank", "answers", "好", "stock", "phrases", "name", "titles", "short"],
)
def test_free_text_is_found_and_kept(name, cells):
    assert kind_of(cells, name) == "text"
    assert unusable_columns(pl.DataFrame({name: cells}), None) == {}


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("x", lambda row: str(uuid.UUID(int=row * 3**70))),
        ("x", lambda row: f"AB {row:05} XY-{row}"),
        ("x", lambda row: f"{WORDS[row]}.{WORDS[row + 1]}@example.com"),
        ("x", lambda row: f"https://example.com/{WORDS[row]}/{WORDS[row + 1]}/a/b"),
        ("x", lambda row: f"+44 20 7946 {row:04}"),
        ("x", lambda row: f"{WORDS[row]}, Mr. {WORDS[row + 1]} {WORDS[row + 2]}".title()),
        ("x", lambda row: rare_word(row, "zh")),
        ("x", lambda row: f"京A{row:05}"),
        ("customer name", lambda row: " ".join(WORDS[row : row + 3])),
        ("review_author", lambda row: " ".join(WORDS[row : row + 2]).title()),
        ("评论人", lambda row: rare_word(row, "zh")),
        ("review_id", lambda row: f"r{row}"),
    ],
    ids=["uuid", "code", "email", "url", "phone", "person", "姓名", "plate", "name", "author", "评论人", "id"],
)
def test_identifiers_and_people_are_left_out(name, cell):
    cells = list(map(cell, range(N)))
    assert kind_of(cells, name) == "category"
    assert list(unusable_columns(pl.DataFrame({name: cells}), None)) == [name]


@pytest.mark.parametrize("n_words", [2, 4, 8])
def test_a_category_with_many_levels_stays_one(n_words):
    levels = np.array([" ".join(WORDS[row : row + n_words]) for row in range(200)])
    assert kind_of(np.random.default_rng(0).choice(levels, 3000).tolist()) == "category"


def test_a_long_tail_of_rare_levels_is_no_free_text():
    codes = np.random.default_rng(0).zipf(1.4, 5000) % 1000
    assert kind_of([" ".join(WORDS[code : code + 4]) for code in codes]) == "category"


def test_the_user_can_declare_either_kind():
    assert kind_of(ENGLISH, categorical=["x"]) == "category"
    assert kind_of(pd.Series(ENGLISH, dtype="category")) == "category"
    for dtype in pl.Categorical(), pl.Enum(ENGLISH):
        assert kind_of(pl.Series(ENGLISH, dtype=dtype)) == "category"
    assert kind_of(pl.Series(WORDS, dtype=pl.Categorical("free_text"))) == "text"


def test_every_subset_is_read_as_the_whole_table_is():
    table = pl.DataFrame({"remark": ENGLISH[:3] + [None] * 397, "product": ENGLISH[:20] * 20})

    def kinds(frame):
        return [column.kind for column in encode_to_fit(source_of(frame)).schema.columns]

    assert kinds(table) == ["text", "category"] == kinds(table[1:20])[::-1]
    assert kinds(with_declared_text(table)[1:20]) == ["text", "category"]


def test_repeated_remarks_name_no_group():
    table, score = remarks(100)
    y = pl.Series(np.tile(score > 0, 3))
    assert find_structure(pl.concat([table] * 3).drop("amount"), y, has_classes=True).group is None


@pytest.mark.parametrize(("is_copied", "n_groups"), [(True, 100), (False, 300)])
def test_rows_that_share_a_remark_and_its_target_are_held_out_together(is_copied, n_groups):
    random = np.random.default_rng(0)
    table = pl.DataFrame({"remark": ENGLISH[:100] * 3, "amount": random.normal(size=300)})
    y = pl.Series(np.tile(random.normal(size=100), 3) if is_copied else random.normal(size=300))
    assert len(np.unique(group_rows(table, y, has_classes=False, group=None).groups)) == n_groups


def test_long_names_of_customers_still_name_the_groups():
    table = pl.DataFrame({"客户名称": CHINESE[:100] * 3, "amount": np.arange(300.0)})
    assert find_structure(table, None, has_classes=False).group.name == "客户名称"
