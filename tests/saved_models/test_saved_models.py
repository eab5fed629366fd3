"""A file that an earlier version saved still opens, and gives the answers that it gave then."""

import json
import zipfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import haogua as hg
from cases import answers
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
        return {name: archive.read(name) for name in archive.namelist()}


def test_no_stored_record_changes_without_a_new_format():
    frozen, current = (
        {(kind, place, held) for kind, places in layout.items() for place, held in places.items()}
        for layout in (json.loads((CURRENT / "layout.json").read_bytes()), current_layout())
    )
    assert {"gone": sorted(frozen - current), "new": sorted(current - frozen)} == {"gone": [], "new": []}, WHAT_TO_DO


def test_a_model_is_still_written_as_it_was(tmp_path):
    for path in CURRENT.glob("*.haogua"):
        hg.save(hg.load(path), tmp_path / path.name)
        assert unpacked(tmp_path / path.name) == unpacked(path), path.name + WHAT_TO_DO


def test_every_kind_has_a_file_of_the_current_format():
    assert {path.stem for path in CURRENT.glob("*.haogua")} == CATALOGUE.keys(), WHAT_TO_DO


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.haogua")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_it_opens_and_answers_as_before(path):
    model, table = hg.load(path), pl.read_parquet(path.parent / "table.parquet")
    assert_frame_equal(answers(model, table), pl.read_parquet(path.with_suffix(".parquet")), rel_tol=1e-4, abs_tol=1e-6)
    assert model.explain().to_dict()
