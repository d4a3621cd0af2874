"""Sentences about a result. They print, compare and join as the text that they are."""

from typing import Self


class Note(str):
    """How the data were read, or how to read a table. `kind` names it for code that asks."""

    kind: str

    def __new__(cls, text: str, kind: str = "") -> Self:
        note = super().__new__(cls, text)
        note.kind = kind
        return note


class Caution(Note):
    """A reason to doubt the answer."""
