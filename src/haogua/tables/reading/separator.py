"""What separates the cells of a text file."""

import re

import clevercsv

from haogua.errors import InputError
from haogua.tables.reading.expectation import Expectation

_SEPARATORS = [",", ";", "\t", "|", "，"]
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_ALIGNED_NUMBERS = re.compile(r" *[-\d.?]+(?: [-\d.?]+)*  +[-\d.?]+[ \t]")
_SNIFFED_LENGTH = 8_000


def choose_separator(text: str, given: str | None, suffix: str, expected: Expectation) -> str:
    if given is not None:
        separator = _SEPARATOR_NAMES.get(given.lower(), given)
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError("reading.bad_separator", separator=given)
        return separator

    lines = re.split(r"\r\n?|\n", text[:_SNIFFED_LENGTH])
    if len(text) > _SNIFFED_LENGTH and len(lines[-1]) < _SNIFFED_LENGTH / 2:
        lines.pop()  # cut short; but of a very wide table, a part of a line is all there is
    head = "\n".join(lines).replace("\0", "")  # the sniffer refuses them
    candidates = [*_SEPARATORS, *([] if suffix in (".csv", ".tsv") else [" "]), *(expected.separator or "")]
    dialect = clevercsv.Sniffer().sniff(head, delimiters=list(dict.fromkeys(candidates)))
    if dialect is None:
        raise InputError("reading.unclear_separator")
    # The sniffer takes one separator, and aligned numbers often have a single tab before a name.
    if dialect.delimiter == "\t" and " " in candidates and all(map(_ALIGNED_NUMBERS.match, filter(None, lines))):
        return " "
    return str(dialect.delimiter) or ","  # a single column has none
