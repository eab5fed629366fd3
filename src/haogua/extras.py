"""Optional dependencies: a check that names the extra to install."""

from importlib.util import find_spec

from haogua.errors import InputError


def require(extra: str, *packages: str) -> None:
    """Raise unless the packages, named as they are imported, are installed. None of them is imported."""
    if absent := [name for name in packages if find_spec(name) is None]:
        raise InputError("common.needs_extra", extra=extra, packages=absent)
