"""The message catalogue: every sentence that haogua shows, in English and Chinese.

The key `area.name` is the entry `name` of `area.toml` in this folder, with an `en` and a `zh` template.
"""

import tomllib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from string import Formatter
from typing import Literal, TypeAlias

Language: TypeAlias = Literal["en", "zh"]

_MAX_LISTED = 12
_ROUNDING = 1e-12


class Phrase:
    """A sentence whose language is chosen when it is shown.

    A field is a number, users' own text, another phrase, or a list of those. Templates take `str.format`
    specifications, and `{name:q}` sets users' text, or each item of a list, in the language's quotation marks.
    """

    def __init__(self, key: str, /, **fields: object) -> None:
        self.key = key
        self.fields = fields

    def say(self, lang: Language = "en", escape: Callable[[str], str] = str) -> str:
        """Return plain text. Whoever writes it to a page or a terminal escapes it, or has `escape` do the fields."""
        area, name = self.key.split(".", 1)
        return _FieldFormatter(lang, escape).format(_entries(area)[name][lang], **self.fields)

    def exists(self) -> bool:
        area, name = self.key.split(".", 1)
        return name in _entries(area)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Phrase) and (self.key, self.fields) == (other.key, other.fields)

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"Phrase({self.key!r}, **{self.fields!r})"


def format_number(value: float, digits: int = 4) -> str:
    """Round to significant digits, but keep every digit before the point while they are easy to read."""
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"  # adding zero turns -0.0 into 0.0


def format_share(share: float, decimals: int = 1) -> str:
    """Format as a percentage. Only exact values give 0% or 100%; others give <0.1% or >99.9%."""
    text, step = f"{share:z.{decimals}%}", 0.01 / 10**decimals
    if 0 < share < 1 - _ROUNDING and float(text[:-1]) in (0, 100):
        return f"<{step:.{decimals}%}" if share < 0.5 else f">{1 - step:.{decimals}%}"
    return text


@cache
def _entries(area: str) -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__name__).joinpath(f"{area}.toml").read_text("utf-8"))


class _FieldFormatter(Formatter):
    def __init__(self, lang: Language, escape: Callable[[str], str]) -> None:
        self.lang, self.escape = lang, escape

    def format_field(self, value: object, format_spec: str) -> str:
        if isinstance(value, Phrase):
            return value.say(self.lang, self.escape)
        if isinstance(value, list | tuple):
            items = [self.format_field(item, format_spec) for item in value[:_MAX_LISTED]]
            listed = Phrase("common.list_separator").say(self.lang).join(items)
            if len(value) > _MAX_LISTED:
                return Phrase("common.cut_list", items=listed, total=len(value)).say(self.lang)
            return listed
        if format_spec == "q":
            return Phrase("common.quoted", text=str(value)).say(self.lang, self.escape)
        if isinstance(value, float) and not format_spec:
            return format_number(value)
        if isinstance(value, float) and format_spec.endswith("%"):
            return format_share(value, int(format_spec.strip(".%")))
        return self.escape(format(value, format_spec))
