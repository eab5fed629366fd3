"""The result of every `explain`, `evaluate` and `describe`: blocks that can be read, kept or taken as data."""

import copy
import os
import shutil
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, get_args

from haogua.display.blocks import Block, Grid, Text
from haogua.display.cells import say
from haogua.display.data import block_dict, grid_frame, grids_in
from haogua.display.formats import checked_suffix
from haogua.errors import InputError
from haogua.files import written_whole
from haogua.phrases import Language

if TYPE_CHECKING:
    import polars as pl
    from rich.text import Text as StyledText


class UnknownKeyError(InputError, KeyError):
    """A `Working` has no grid with that key."""

    def __str__(self) -> str:
        return self.phrase.say()  # KeyError would put the whole sentence in quotes


class Working:
    """The numbers behind a result. Print it, show it in a notebook, save it as a file, or take a grid by its key."""

    _lang: Language = "en"

    def __init__(self, title: Text, blocks: Sequence[Block]) -> None:
        self.title = title
        self.blocks = tuple(blocks)

    def in_language(self, lang: Language) -> Self:
        """Return the same working, which `print` and a notebook show in `lang`."""
        translated = copy.copy(self)
        translated._lang = _known(lang)
        return translated

    def with_title(self, title: Text | None) -> Self:
        """Return the same working under another title. `None` keeps its own."""
        titled = copy.copy(self)
        titled.title = title or self.title
        return titled

    def to_text(self, lang: Language = "en", *, width: int | None = None) -> str:
        """Return plain text without the charts, by default as wide as the terminal."""
        return self.to_rich(lang, width=width).plain

    def to_rich(self, lang: Language = "en", *, width: int | None = None) -> "StyledText":
        """Return the same text with emphasis, for Rich's `Console.print(..., soft_wrap=True)`."""
        from haogua.display.terminal import styled_text

        width = width or shutil.get_terminal_size((100, 24)).columns
        return styled_text(self.title, self.blocks, _known(lang), width)

    def to_html(self, lang: Language = "en") -> str:
        """Return one whole page, which fetches nothing."""
        from haogua.display.page import whole_page

        return whole_page(self.title, self.blocks, _known(lang))

    def save(self, path: str | os.PathLike[str], lang: Language = "en") -> None:
        """Write a page (.html), an Excel workbook (.xlsx) or a Word document (.docx), as the name's suffix says."""
        match checked_suffix(path):
            case ".xlsx":
                from haogua.display.workbook import workbook_bytes

                content = workbook_bytes(self.title, self.blocks, _known(lang))
            case ".docx":
                from haogua.display.word.document import document_bytes

                content = document_bytes(self.title, self.blocks, _known(lang))
            case _:
                content = self.to_html(lang).encode()
        with written_whole(path) as stream:
            stream.write(content)

    def to_dict(self, lang: Language = "en") -> dict[str, Any]:
        """Return every block, uncut and unrounded, as values that strict JSON can hold."""
        return {"title": say(self.title, _known(lang)), "blocks": [block_dict(block, lang) for block in self.blocks]}

    def keys(self) -> list[str]:
        """Return the keys of the grids, in the order shown."""
        return list(self._grids())

    def __getitem__(self, key: str) -> "pl.DataFrame":
        grids = self._grids()
        if key not in grids:
            raise UnknownKeyError(
                "display.unknown_key" if grids else "display.no_grids", key=key, keys=", ".join(grids)
            )
        return grid_frame(grids[key])

    def __contains__(self, key: object) -> bool:
        return key in self._grids()

    def __iter__(self) -> Iterator[str]:
        return iter(self._grids())

    def __repr__(self) -> str:
        return self.to_text(self._lang)

    def _repr_html_(self) -> str:
        from haogua.display.page import notebook_fragment

        return notebook_fragment(self.title, self.blocks, self._lang)

    def _grids(self) -> dict[str, Grid]:
        grids: dict[str, Grid] = {}
        for grid in grids_in(self.blocks):
            # A report may hold several workings, whose grids share keys.
            key, copy = grid.key, 1
            while key in grids:
                copy += 1
                key = f"{grid.key}_{copy}"
            grids[key] = grid
        return grids


def _known(lang: Language) -> Language:
    if lang not in get_args(Language):
        raise InputError("display.unknown_language", lang=str(lang))
    return lang
