"""How faithfully a screen or a page holds a value, which it may have wrapped or rendered."""

import re
import unicodedata
from functools import cached_property

from streamdoctor.model.answer import Part
from streamdoctor.model.showing import Fidelity, OutputText

# Rendering may drop or change these: a line break, a fence, a list's number, a link's address, a
# tag and an entity.
_MARKUP = re.compile(
    r"^[ \t]*(?:```.*|\d+[.)] )|\n|\]\([^()\s]*\)|</?[A-Za-z][^<>]*>|&#?\w+;", re.MULTILINE
)
_BOX_DRAWING = range(0x2500, 0x2600)


class RenderedText(OutputText):
    """A value is there exactly if its words are, in order and apart, whatever the punctuation."""

    @cached_property
    def _words(self) -> str:
        return _words_of(self.text)

    def fidelity(self, part: Part) -> Fidelity:
        return Fidelity.EXACT if self._has_words(part.value) else super().fidelity(part)

    def _has_words(self, value: str) -> bool:
        pieces = filter(None, map(_words_of, _MARKUP.split(value)))
        at = 0
        for number, piece in enumerate(pieces):
            found = self._words.find(piece, at)
            is_glued = number and found == at and f"\n{piece[0]}" in value
            if found < 0 or is_glued:
                return False
            at = found + len(piece)
        return at > 0


def _words_of(text: str) -> str:
    text = unicodedata.normalize("NFC", text)
    return " ".join(text.translate({ord(each): _kept(each) for each in set(text)}).split())


def _kept(character: str) -> str:
    if character.isalnum() and character.isascii():
        return character
    if character.isspace() or ord(character) in _BOX_DRAWING or character == "|":
        return " "
    if character.isascii() or unicodedata.category(character)[0] in "CMP":
        return ""
    # A line may be wrapped beside any wide character.
    return f" {character} " if unicodedata.east_asian_width(character) == "W" else character
