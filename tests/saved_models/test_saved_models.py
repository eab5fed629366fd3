"""A file that an earlier version saved still opens, and gives the answers that it gave then."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import haogua as hg
from cases import answers
from haogua.estimators.catalogue import CATALOGUE
from haogua.storage.model_file import FORMAT

FOLDER = Path(__file__).parent


def test_every_kind_has_a_file_of_the_current_format():
    assert {path.stem for path in FOLDER.glob(f"format_{FORMAT}/*.haogua")} == CATALOGUE.keys()


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.haogua")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_it_opens_and_answers_as_before(path):
    model, table = hg.load(path), pl.read_parquet(path.parent / "table.parquet")
    assert_frame_equal(answers(model, table), pl.read_parquet(path.with_suffix(".parquet")), rel_tol=1e-4, abs_tol=1e-6)
    assert model.explain().to_dict()
