"""Names for the columns of a design matrix."""

from haogua.algorithms.data.design import MISSING_FLAG, VALUE, Design
from haogua.tables.schema import Schema


def design_names(design: Design, schema: Schema) -> list[str]:
    """Names such as `age`, `colour=green`, `sold.month`, and `age=?` for a missing indicator, in every language."""
    names = []
    for position, level in zip(design.features, design.levels, strict=True):
        feature = schema.features[position]
        suffix = "" if level == VALUE else "=?" if level == MISSING_FLAG else f"={feature.column.levels[level]}"
        names.append(feature.name + suffix)
    return names
