"""Small tables to learn with. README.md in this folder credits each one."""

from importlib.resources import files

import polars as pl

from haogua.errors import InputError

__all__ = ["load", "names"]


def names() -> list[str]:
    """The names that `load` accepts."""
    return sorted(file.name.removesuffix(".csv") for file in files(__name__).iterdir() if file.name.endswith(".csv"))


def load(name: str) -> pl.DataFrame:
    """Return a table that comes with haogua, such as "penguins" or "loan"."""
    if name not in names():
        raise InputError("datasets.unknown", name=name, names=names())
    return pl.read_csv(files(__name__).joinpath(f"{name}.csv").read_bytes(), infer_schema_length=None)
