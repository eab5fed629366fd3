"""Checks for the optional Dask dependency that don't import it."""

from importlib.util import find_spec

from haogua.errors import InputError

_PACKAGES = ("dask", "distributed", "pandas", "pyarrow")


def is_collection(value: object) -> bool:
    return type(value).__module__.startswith("dask.")


def require_extra() -> None:
    """Call this before importing a module of this package that imports Dask."""
    if absent := [name for name in _PACKAGES if find_spec(name) is None]:
        raise InputError("distributed.not_installed", packages=absent)
