"""Data-quality findings in plain sentences: target leakage, imbalance, duplicates, missing values and outliers."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from haogua.display.blocks import Note
from haogua.display.cells import numbers_apart, percent
from haogua.phrases import Phrase
from haogua.tables.profile.columns import ColumnProfile, Spread
from haogua.tables.profile.table import TableProfile
from haogua.tables.profile.target import TargetProfile

_IMBALANCED = 4  # the commonest class has this many times the rows of the rarest
_MIN_CLASS_ROWS = 10
_MUCH_MISSING = 0.3
_MANY_DUPLICATES = 0.01
_MAX_OUTLYING = 0.05  # a larger share is the tail of the distribution, and not outliers
_MAX_NOTES_PER_KIND = 3


def finding_notes(profile: TableProfile) -> list[Note]:
    notes = [
        *(_about_target(profile.target) if profile.target else []),
        *_about_cells(profile.columns),
        *_about_rows(profile),
        *_about_missing(profile),
        *_about_columns(profile),
        *_about_outliers(profile),
    ]
    return sorted(notes, key=lambda note: note.tone != "warning")


def worded(name: str, /, **fields: object) -> Phrase:
    return Phrase(f"describe.{name}", **fields)


def counted(count: int, noun: str) -> Phrase:
    return worded(f"one_{noun}" if count == 1 else f"{noun}s", count=count)


def _with_share(name: object, share: float) -> Phrase:
    return worded("with_share", name=name, share=percent(share))


def _about_target(target: TargetProfile) -> Iterator[Note]:
    name = target.column.name
    by_value = [link for link in target.giveaways if not link.tells_by_blanks]
    by_missing = [link for link in target.giveaways if link.tells_by_blanks]
    for key, links in ("gives_away", by_value), ("blanks_give_away", by_missing), ("may_give_away", target.suspects):
        if links:
            columns = [_with_share(link.column.name, link.strength) for link in links]
            yield Note(worded(key, target=name, columns=columns), "warning")
    if formula := target.formula:
        yield Note(worded("formula", target=name, **asdict(formula)), "warning")
    if target.column.missing:
        yield Note(worded("unlabelled", target=name, rows=counted(target.column.missing, "row")))
    if not target.classes:
        return
    total = sum(rows for _, rows in target.classes)
    (majority, n_majority), (minority, n_minority) = target.classes[0], target.classes[-1]
    if n_majority >= _IMBALANCED * n_minority:
        commonest, rarest = _with_share(majority, n_majority / total), _with_share(minority, n_minority / total)
        share = percent(n_majority / total)
        yield Note(worded("imbalance", target=name, share=share, commonest=commonest, rarest=rarest), "warning")
    if few := [label for label, rows in target.classes if rows < _MIN_CLASS_ROWS]:
        yield Note(worded("small_classes", classes=few, minimum=_MIN_CLASS_ROWS))


def _about_cells(columns: Sequence[ColumnProfile]) -> Iterator[Note]:
    if infinite := [column.name for column in columns if column.infinite]:
        yield Note(worded("infinite", columns=infinite), "warning")
    for key in ("stray_words", "spellings"):
        faulty = [column for column in columns if getattr(column, key)]
        for column in faulty[:_MAX_NOTES_PER_KIND]:
            yield Note(worded(key, name=column.name, values=getattr(column, key)), "warning")
        if rest := [column.name for column in faulty[_MAX_NOTES_PER_KIND:]]:
            yield Note(worded("likewise", columns=rest), "warning")


def _about_rows(profile: TableProfile) -> Iterator[Note]:
    exact, loose = profile.repeats, profile.repeats_but_for_ids
    if loose and (loose.by_chance or (exact and exact.count == loose.count)):
        loose = None
    for key, repeats in (("duplicates", exact), ("duplicates_but_for_ids", loose)):
        if repeats:
            original, duplicate = (position + 1 for position in repeats.example)
            share, rows = repeats.count / profile.rows, counted(repeats.count, "row")
            name = "duplicates_by_chance" if repeats.by_chance else key
            text = worded(name, rows=rows, share=percent(share), copy=duplicate, original=original)
            yield Note(text, "warning" if share >= _MANY_DUPLICATES and not repeats.by_chance else "plain")


def _about_missing(profile: TableProfile) -> Iterator[Note]:
    target = profile.target and profile.target.column.name
    exempt = {target, *profile.blank_by_design}
    incomplete = [column for column in profile.usable if column.missing and column.name not in exempt]
    shares = {column.name: column.missing / profile.rows for column in sorted(incomplete, key=lambda one: -one.missing)}
    if much := [_with_share(name, share) for name, share in shares.items() if share >= _MUCH_MISSING]:
        yield Note(worded("much_missing", columns=much), "warning")
    if some := [_with_share(name, share) for name, share in shares.items() if share < _MUCH_MISSING]:
        yield Note(worded("some_missing", columns=some))


def _about_columns(profile: TableProfile) -> Iterator[Note]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in profile.unusable.items():
        by_reason.setdefault(reason.key, []).append(name)
    for first, *rest in by_reason.values():
        yield Note(worded("unusable", name=first, reason=profile.unusable[first]))
        if rest:
            yield Note(worded("likewise", columns=rest))
    for names in profile.twins[:_MAX_NOTES_PER_KIND]:
        yield Note(worded("twins", columns=names))
    if others := [name for names in profile.twins[_MAX_NOTES_PER_KIND:] for name in names]:
        yield Note(worded("more_twins", columns=others))


def _about_outliers(profile: TableProfile) -> Iterator[Note]:
    limit = max(_MAX_OUTLYING * profile.rows, 2)
    numbers = [column for column in profile.usable if column.kind == "number"]
    spreads = {one.name: one.spread for one in numbers if one.spread and 0 < one.spread.outliers <= limit}
    if not spreads:
        return
    names = sorted(spreads, key=lambda name: -_farthest(spreads[name])[0])
    worst = spreads[names[0]]
    value, low, high = numbers_apart(_farthest(worst)[1], worst.quartiles[1], worst.quartiles[3])
    listed = [worded("with_rows", name=name, rows=counted(spreads[name].outliers, "row")) for name in names]
    yield Note(worded("outliers_found", columns=listed, name=names[0], value=value, low=low, high=high))


def _farthest(spread: Spread) -> tuple[float, float]:
    """Return how many interquartile ranges the farthest value lies from the middle half, and that value."""
    low, q1, _, q3, high = spread.quartiles
    return max(((q1 - low) / (q3 - q1), low), ((high - q3) / (q3 - q1), high))
