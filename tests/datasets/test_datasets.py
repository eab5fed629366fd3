from pathlib import Path

import pytest

import haogua as hg

FOLDER = Path(hg.datasets.__file__).parent
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("name", hg.datasets.names())
def test_each_table_is_credited_and_is_what_its_file_reads_as(name):
    assert f"`{name}`" in (FOLDER / "README.md").read_text("utf-8")
    table, from_file = hg.datasets.load(name), hg.read_table(FOLDER / f"{name}.csv")
    assert table.equals(from_file)
    assert table.schema == from_file.schema


def test_penguins_has_its_published_counts():
    penguins = hg.datasets.load("penguins")
    assert dict(penguins["species"].value_counts().rows()) == {"Adelie": 152, "Gentoo": 124, "Chinstrap": 68}
    assert dict(penguins["sex"].value_counts().rows()) == {"female": 165, "male": 168, None: 11}


@pytest.mark.parametrize("name", ["loan", "penguins"])
def test_the_examples_folder_has_the_same_tables(name):
    assert hg.read_table(EXAMPLES / f"{name}.csv").equals(hg.datasets.load(name))


def test_an_unknown_name_lists_the_names():
    with pytest.raises(hg.InputError, match="buys_computer, galton, kd_points, loan, naive_bayes, penguins"):
        hg.datasets.load("../iris")
