"""Plain stand-ins for the marks that a console's code page lacks, as Windows' does in a file or a pipe."""

import codecs
import re
import unicodedata

LOOK_ALIKES = "haogua.look_alikes"
"""The name of the error handler."""

_PLAIN = str.maketrans(
    dict(zip("−–─┄═│├└█░▁▂▃▄▅▆▇◀·×′“”↓⁄", '----=|+`#:_..:ii#<**\'""v/', strict=True))
    | {"≤": "<=", "≥": ">=", "≠": "!=", "→": "->", "←": "<-", "…": "...", "±": "+-", "‖": "||", "√": "sqrt", "∞": "inf"}
)
_SIGNS = {"<super>": "^", "<sub>": "_"}


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    mark = error.object[error.start]
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(mark, "")):
        plain = greek[2].lower() if greek[1] == "SMALL" else greek[2].title()
    else:
        sign = _SIGNS.get(unicodedata.decomposition(mark).partition(" ")[0], "")
        plain = sign + unicodedata.normalize("NFKC", mark).translate(_PLAIN)
    # Anything else, such as a Chinese name, is spelled out so that nothing is lost.
    return plain if plain.isascii() else mark.encode("ascii", "backslashreplace").decode(), error.start + 1


codecs.register_error(LOOK_ALIKES, _stand_in)
