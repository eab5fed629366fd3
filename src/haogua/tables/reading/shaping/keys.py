"""The keys of a join: which columns they are, and which rows of two tables they match."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from haogua.errors import InputError
from haogua.phrases import Phrase
from haogua.tables.levels import level_text, normalise_text
from haogua.tables.names import folded, nearest_names
from haogua.tables.reading.notes import excerpt
from haogua.tables.reading.shaping.record import Join
from haogua.tables.times import days_of, present

_EXAMPLES = 3


def key_pairs(table: pl.DataFrame, other: pl.DataFrame, label: str, on: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """Those of the `--on` keys that the other table has. Each is a name, or `OWN=OTHER`."""
    if not on:
        shared = [name for name in table.columns if name in other.columns]
        raise InputError("shaping.needs_on" if shared else "shaping.needs_on_pair", table=label, columns=shared)
    pairs, spellings = [], {folded(name): name for name in other.columns}
    for text in on:
        own, equals, name = (part.strip() for part in text.partition("="))
        own, name = (own, name) if equals and text not in table.columns else (text, text)
        pairs.append((own, name if name in other.columns else spellings.get(folded(name), name)))
    if not (found := tuple(dict.fromkeys(pair for pair in pairs if pair[1] in other.columns))):
        name = pairs[0][1]
        raise InputError("shaping.unknown_key", table=label, name=name, advice=nearest_names(name, other.columns))
    for own, _ in found:
        if own not in table.columns:
            raise InputError("command.unknown_column", name=own, advice=nearest_names(own, table.columns))
    return found


def key_codes(table: pl.DataFrame, other: pl.DataFrame, join: Join) -> tuple[pl.Series, pl.Series]:
    """Both tables' keys as integers that are equal where the keys match, or null where a cell is missing."""
    parts = [_comparable(table.get_column(own), other.get_column(name)) for own, name in join.keys]
    both = pl.DataFrame({str(position): part for position, part in enumerate(parts)})
    is_complete = pl.all_horizontal(pl.all().is_not_null())
    codes = both.select(key=pl.when(is_complete).then(pl.struct(pl.all()).rank("dense"))).to_series()
    return codes[: table.height], codes[table.height :]


def _comparable(*sides: pl.Series) -> pl.Series:
    """Both sides' cells as text, one after the other.

    Width, outer spaces and case are ignored, and so are leading zeros if one side has lost them by holding numbers,
    except for keys that would then be one with another of their side.
    """
    cells = [present(side) for side in sides]
    if all(getattr(own.dtype, "time_zone", None) for own in cells):
        cells = [own.dt.convert_time_zone("UTC") for own in cells]
    if all(own.dtype in (pl.Date, pl.Datetime) for own in cells):
        return pl.concat([pl.Series(days_of(own), nan_to_null=True) for own in cells])
    if all(own.dtype.is_integer() for own in cells):
        return pl.concat([own.cast(pl.String) for own in cells])
    has_numbers = any(own.dtype.is_numeric() for own in cells)

    def loose(text: str) -> str:
        text = normalise_text(text)
        return text.lstrip("0") or "0" if has_numbers and text.isdigit() else text

    distinct = [own.drop_nulls().unique() for own in cells]
    exact = [[level_text(value).strip() for value in own] for own in distinct]
    merged = [list(map(loose, own)) for own in exact]
    ambiguous = {key for own in exact for key, count in Counter(map(loose, set(own))).items() if count > 1}
    texts = [
        [one if key in ambiguous else key for one, key in zip(*own, strict=True)]
        for own in zip(exact, merged, strict=True)
    ]
    triples = zip(cells, distinct, texts, strict=True)
    return pl.concat([_replaced(own, old, [text or None for text in new]) for own, old, new in triples])


def _replaced(cells: pl.Series, old: pl.Series, new: list[str | None]) -> pl.Series:
    lookup = pl.DataFrame({"cell": old, "text": pl.Series(new, dtype=pl.String)})
    if cells.dtype == pl.Null:
        return cells.cast(pl.String).alias("text")
    return pl.DataFrame({"cell": cells}).join(lookup, on="cell", how="left", maintain_order="left")["text"]


def key_examples(frame: pl.DataFrame, join: Join, side: int) -> list[str | Phrase]:
    keys = pl.DataFrame({str(at): frame.get_column(pair[side]) for at, pair in enumerate(join.keys)})
    return [
        Phrase("contribution.missing") if None in row else excerpt(" + ".join(map(level_text, row)))
        for row in keys.unique(maintain_order=True).head(_EXAMPLES).rows()
    ]
