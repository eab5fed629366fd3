"""A codec error handler that writes ASCII for symbols that an encoding lacks, such as a Windows code page in a pipe."""

import codecs
import re
import unicodedata

ASCII_FALLBACK = "haogua.ascii_fallback"
"""The name of the error handler."""

_PLAIN = str.maketrans(
    dict(zip("−–─┄═│├└█░▁▂▃▄▅▆▇◀·×′“”↓⁄", '----=|+`#:_..:ii#<**\'""v/', strict=True))
    | {"≤": "<=", "≥": ">=", "≠": "!=", "→": "->", "←": "<-", "…": "...", "±": "+-", "‖": "||", "√": "sqrt", "∞": "inf"}
)
_SIGNS = {"<super>": "^", "<sub>": "_"}


def _to_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    symbol = error.object[error.start]
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(symbol, "")):
        plain = greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
    else:
        sign = _SIGNS.get(unicodedata.decomposition(symbol).partition(" ")[0], "")
        plain = sign + unicodedata.normalize("NFKC", symbol).translate(_PLAIN)
    # Anything else, such as a Chinese name, is spelled out so that nothing is lost.
    return plain if plain.isascii() else symbol.encode("ascii", "backslashreplace").decode(), error.start + 1


codecs.register_error(ASCII_FALLBACK, _to_ascii)
