"""Escaping control characters, and wrapping English and Chinese text."""

import re

from rich.cells import cell_len, chop_cells

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_CHINESE = r"\u2e80-\u9fff\uac00-\ud7af\uff00-\uffef"
# Chinese breaks between any two characters, but not after an opening mark or before a closing one.
_WORD = re.compile(rf"[（“《]*(?:[{_CHINESE}]|[^\s{_CHINESE}“]+|\S)[，。、；：！？）”》]*\s*|\s+")


def printable(text: str) -> str:
    """Spell out the characters that would move the cursor, change colours or reverse the text around them."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def words_of(text: str) -> list[str]:
    """Split text at the places where a line may break. Each word keeps its trailing spaces."""
    return _WORD.findall(text)


def wrap(text: str, width: int) -> list[str]:
    """Break text between words. Only a word that holds letters is ever broken itself."""
    lines = [""]
    for word in words_of(text):
        too_long = cell_len(word.rstrip()) > width and sum(map(str.isalpha, word)) > 1
        for piece in chop_cells(word, width) if too_long else [word]:
            if lines[-1] and cell_len(lines[-1] + piece.rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return [line.rstrip() for line in lines]
