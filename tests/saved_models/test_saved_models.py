"""A file that an earlier version saved still opens, and gives the answers that it gave then."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import haogua as hg
from cases import answers, mixed_table
from cases.saved_variants import JOINS, VARIANTS, write_tables
from cases.stored_layout import current_layout
from haogua.estimators.catalogue import CATALOGUE
from haogua.storage.model_file import FORMAT

FOLDER = Path(__file__).parent
CURRENT = FOLDER / f"format_{FORMAT}"
WHAT_TO_DO = f"""
What a model file holds has changed, and users have files of format {FORMAT}.
- For a new kind, run: python tests/saved_models/freeze.py
- For anything else, undo the change, or follow "Changing the format" in docs/model-files.md.
- Only while no release has written format {FORMAT}: python tests/saved_models/freeze.py --unreleased
"""


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    return entries | {"manifest.json": json.loads(entries["manifest.json"])["model"]}


def test_no_stored_record_changes_without_a_new_format():
    frozen, current = (
        {(kind, place, held) for kind, places in layout.items() for place, held in places.items()}
        for layout in (json.loads((CURRENT / "layout.json").read_bytes()), current_layout())
    )
    assert {"gone": sorted(frozen - current), "new": sorted(current - frozen)} == {"gone": [], "new": []}, WHAT_TO_DO


def test_a_model_is_still_written_as_it_was(tmp_path):
    for path in FOLDER.glob(f"format_{FORMAT}*/*.haogua"):
        hg.save(hg.load(path), tmp_path / path.name)
        assert unpacked(tmp_path / path.name) == unpacked(path), path.name + WHAT_TO_DO


def test_every_kind_has_a_file_of_the_current_format():
    assert {path.stem for path in CURRENT.glob("*.haogua")} == CATALOGUE.keys(), WHAT_TO_DO
    assert {path.stem for path in FOLDER.glob(f"format_{FORMAT}_variants/*.haogua")} == VARIANTS.keys(), WHAT_TO_DO


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.haogua")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_it_opens_and_answers_as_before(path):
    model, table = hg.load(path), pl.read_parquet(path.parent / "table.parquet")
    assert_frame_equal(answers(model, table), pl.read_parquet(path.with_suffix(".parquet")), rel_tol=1e-4, abs_tol=1e-6)
    assert (model[-1] if hasattr(model, "steps") else model).explain().to_dict()


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/shaped.haogua")), ids=lambda path: path.parent.name)
def test_a_saved_model_reads_and_joins_the_raw_files_as_before(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tables(tmp_path)
    model, expected = hg.load(path), pl.read_parquet(path.with_suffix(".parquet"))
    table = hg.read_table("table.csv", join=JOINS[1::2], like=model)
    assert_frame_equal(answers(model, table.head(len(expected))), expected, rel_tol=1e-4, abs_tol=1e-6)


def test_the_variants_hold_what_they_are_kept_for():
    wanted = {
        "free_text": ["excellent", "美 味"],
        "shaped": ['"sum"', '"mean"', '"last"', '"distinct"', "甜度", "┋", "面议", "#.#万", '"coerced": true'],
        "blend": ['"blend": {'],
    }
    for name, texts in wanted.items():
        held = json.dumps(
            unpacked(FOLDER / f"format_{FORMAT}_variants/{name}.haogua")["manifest.json"], ensure_ascii=False
        )
        assert [text for text in texts if text not in held] == [], name
        assert "待定" not in held


@pytest.mark.parametrize("path", sorted(FOLDER.glob("format_1*/*.haogua")), ids=lambda path: path.stem)
def test_a_migrated_model_can_be_saved_again(path, tmp_path):
    hg.save(hg.load(path), tmp_path / "again.haogua")
    again = answers(hg.load(tmp_path / "again.haogua"), pl.read_parquet(path.parent / "table.parquet"))
    assert_frame_equal(again, pl.read_parquet(path.with_suffix(".parquet")), rel_tol=1e-4, abs_tol=1e-6)


@pytest.mark.parametrize("kind", ["boosting_classifier", "boosting_regressor", "auto_classifier"])
def test_the_defaults_of_format_1_do_not_pass_for_given_parameters(kind):
    model = hg.load(FOLDER / "format_1" / f"{kind}.haogua")
    loaded, defaults = model.get_params(), type(model)().get_params()
    names = defaults.keys() & {"validation_fraction", "tol", "beta"}
    assert names and all(loaded[name] == defaults[name] for name in names)


def test_the_docs_say_whether_every_kind_holds_training_rows():
    years = mixed_table(40)[0]["工龄"].to_numpy()
    spellings = np.array([years, years - years.mean(), (years - years.mean()) / years.std()])

    def holds_rows(kind):
        entries = unpacked(CURRENT / f"{kind}.haogua")
        arrays = [np.load(io.BytesIO(content)) for name, content in entries.items() if name.endswith(".npy")]
        cells = np.concatenate([[], *(array.ravel() for array in arrays if array.dtype.kind == "f")])
        return np.isclose(spellings[..., None], cells, rtol=1e-6).any(axis=2).sum(axis=1).max() > len(years) / 2

    page = (FOLDER.parents[1] / "docs" / "model-files.md").read_text("utf-8")
    rows = re.findall(r"^\| (.+) \| (`.+`) \|$", page.partition("## Format")[0], re.MULTILINE)
    said = {kind: holds.startswith("Training rows") for holds, kinds in rows for kind in re.findall(r"`(\w+)`", kinds)}
    assert said.keys() == CATALOGUE.keys(), "List every kind in the table of what files hold, in docs/model-files.md."
    assert said == {kind: holds_rows(kind) for kind in CATALOGUE}
